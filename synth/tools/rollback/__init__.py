"""Take a failed call out of a trace, and keep what later calls need of it."""
