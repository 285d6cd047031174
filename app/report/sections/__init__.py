"""Each module's `gather` gives what the template of its name shows, or None if there is nothing."""
