"""What enters a corpus and what is trained on: screening and selection."""
