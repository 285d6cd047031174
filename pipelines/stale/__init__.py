"""What an edit of the recipe or its files has made stale, and how it leaves the corpus."""
