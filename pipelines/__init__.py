"""The recipe, and each stage of a build as a plain function."""
