"""Tell whether a gold answer can be judged against."""


def gold_fault(gold: str) -> str | None:
    """Why a gold is unusable, or None if it is usable."""
    if not any(character.isalnum() for character in gold):
        return "the gold is empty"
    return None
