"""Corrigo turns a language model's own mistakes into verified training data."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from corrigo.api import Corpus, CorrigoError, UserError, Verdict, build, open, verify

__all__ = ["Corpus", "CorrigoError", "UserError", "Verdict", "build", "open", "verify"]


def __getattr__(name: str) -> Any:
    # Lazily, so that importing one part of the package loads none of the others.
    if name not in __all__:
        raise AttributeError(f"module 'corrigo' has no attribute {name!r}")
    from corrigo import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
