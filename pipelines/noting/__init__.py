"""What the notes and guide stages read from a corpus."""
