"""Find the first wrong step of an attempt, and name the mistake."""
