"""What runs inside the sandbox. These modules import nothing of ours but one another."""
