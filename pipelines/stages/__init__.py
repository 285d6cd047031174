"""The stages of a build. Each module has a `run(build)`."""
