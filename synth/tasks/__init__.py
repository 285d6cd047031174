"""What a task is: its kind, the reading of a reply, and the loop that runs an episode."""
