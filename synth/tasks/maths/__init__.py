"""Mathematics as a task kind. Nothing outside this folder imports its rules."""
