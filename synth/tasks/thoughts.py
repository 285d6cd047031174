"""The tags around a model's thinking."""

THINK, END_THINK = "<think>", "</think>"


def missing_opening(reply: str) -> str:
    """What goes before a reply that only closes its thought, since the prompt had opened it."""
    thought, closed, _ = reply.partition(END_THINK)
    return f"{THINK}\n" if closed and THINK not in thought else ""
