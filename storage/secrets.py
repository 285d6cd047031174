"""Keep keys and passwords out of what is stored or shown."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

HIDDEN = "[key]"

# The parts of a recipe that take settings of other programs, and so can be given their keys.
_OPEN_SECTIONS = ("extra_body", "args", "train")
_SECRET_NAME = re.compile(
    r"secret|passw(or)?d|credential|authorization|cookie|(auth|jwt)$|(?<!cache_)keys?$"
    r"|^(?!(.*_)?(bos|eos|pad|unk|sep|mask|stop|start|end)_token$).*token$",
    re.IGNORECASE,
)
_PREFIX = r"((hf|gsk|r8|fw|gh[pousr]|github_pat|tgp)_|(sk|csk|xai|pplx|nvapi)[-_]|AIza|AKIA)"
# In prose a prefix is not enough: `hf_overrides` is a name.
_VENDORS_KEY = re.compile(
    rf"(?<![\w/.-]){_PREFIX}(?=[\w-]*(\d|[A-Za-z]{{16}}|[a-z][A-Z]))[\w-]{{6,}}", re.ASCII
)
# One word with a run that no name has: long with digits or capitals inside it, or very long.
_RANDOM_WORD = re.compile(
    r"(?=[\w.+=-]+$).*((?=[A-Za-z]*\d|[A-Z]*[a-z]+[A-Z])[A-Za-z\d]{20}|[A-Za-z]{28}).*", re.ASCII
)


def looks_like_key(text: str) -> bool:
    if re.match(rf"{_PREFIX}[A-Za-z\d]{{8}}|[Bb]earer \S+$|\w+://[^/\s]+@", text):
        return True
    return bool(_RANDOM_WORD.fullmatch(text) or _VENDORS_KEY.search(text))


def hide_keys(text: str, known: Iterable[str] = ()) -> str:
    """A message without the `known` secrets, or any word that starts as a vendor's keys do."""
    for secret in sorted(known, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return _VENDORS_KEY.sub(HIDDEN, text)


def without_secrets(settings: Any, name: str = "") -> Any:
    """A recipe, or its section `name`, as JSON values with `HIDDEN` in place of each secret."""
    return _hidden(settings, name, is_open=False, is_secret=False)


def secrets_in(settings: Any, name: str = "") -> list[str]:
    """What `without_secrets` takes out."""
    pairs = zip(_leaves(settings), _leaves(without_secrets(settings, name)), strict=True)
    return [str(value).removeprefix("Bearer ") for value, shown in pairs if value != shown]


def _hidden(value: Any, name: str, *, is_open: bool, is_secret: bool) -> Any:
    section, dot, rest = name.partition(".")
    if dot:  # An arm of a comparison names a setting by its path.
        return _hidden({rest: value}, section, is_open=is_open, is_secret=is_secret)[rest]
    is_secret = is_secret or (is_open and bool(_SECRET_NAME.search(name)))
    is_open = is_open or name in _OPEN_SECTIONS

    def below(item: Any, name: str) -> Any:
        return _hidden(item, name, is_open=is_open, is_secret=is_secret)

    if isinstance(value, dict):
        return {key: below(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        # On a command line, a value's name is the flag before it.
        pairs = pairwise(["", *value])
        return [below(item, flag if str(flag).startswith("--") else "") for flag, item in pairs]
    if not isinstance(value, str) or not value:
        return value
    if is_open and value.startswith("--") and "=" in value:
        flag, _, given = value.partition("=")
        return f"{flag}={below(given, flag)}"
    pasted = name == "api_key_env" and value not in os.environ
    by_shape = pasted or (is_open and not name.endswith("revision"))
    return HIDDEN if is_secret or (by_shape and looks_like_key(value)) else value


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value
