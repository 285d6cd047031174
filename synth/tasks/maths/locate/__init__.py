"""Find a wrong step by its arithmetic, with no model."""
