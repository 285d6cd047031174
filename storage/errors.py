"""Errors that are shown to people as one message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class CorrigoError(Exception):
    """A failure whose message says all there is to say. The command line exits with 1."""


class UserError(CorrigoError):
    """A mistake that the user can mend. The command line exits with 2.

    The message says what is wrong, where, and how to mend it.
    """


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of `known`, or all of them if none is near."""
    choices = sorted(known)
    if nearest := get_close_matches(word, choices, n=1):
        return f"Did you mean `{nearest[0]}`?"
    return f"Choose from: {', '.join(choices)}." if choices else "There are none."
