"""What a server's error means: wait, send again, change the request, drop it, or stop."""

import json
import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from corrigo.storage.secrets import hide_keys

_TOO_LONG = re.compile(
    r"context[ _](length|size|window|limit)|max_model_len|(prompt|input) is too long"
    r"|maximum (model|prompt|allowed|allowed input) length|exceeds the maximum number of tokens"
    r"|max_(completion_)?tokens\W* is too large|range of max_tokens|max_tokens: \d+ > "
    r"|`inputs` tokens \+",
    re.IGNORECASE,
)
_NO_MODEL = re.compile(
    r"model_not_found|(invalid|unknown|no such) model|not a valid model"
    r"|model \S+ (does not exist|(is )?not found)",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(r"insufficient[_ ](quota|balance|credit)", re.IGNORECASE)
_FLAGGED = re.compile(r"moderation|flagged|content[_ ](filter|policy)", re.IGNORECASE)


class Kind(Enum):
    UNREACHABLE = auto()
    """No connection was made."""
    PASSING = auto()
    """A server error, or a reply that was cut off or makes no sense."""
    TIMED_OUT = auto()
    THROTTLED = auto()
    TOO_LONG = auto()
    REFUSED = auto()
    """The server will never take this request as it stands."""
    NO_KEY = auto()
    NO_CREDIT = auto()
    NO_MODEL = auto()
    NO_ROUTE = auto()
    GONE = auto()
    """It answered before, and has been waited for in vain."""


@dataclass
class Fault(Exception):
    kind: Kind
    cause: str
    retry_after: float | None = None

    def __str__(self) -> str:
        return self.cause


def http_fault(
    status: int, headers: Mapping[str, str], body: bytes, secrets: Sequence[str] | None
) -> Fault:
    text = body.decode(errors="replace")
    # Some servers quote the key or the request that they refuse, and causes are stored.
    quoted = [form for secret in secrets or () for form in (secret, json.dumps(secret)[1:-1])]
    message = hide_keys(_message(text), quoted)
    cause = f"HTTP {status}: {' '.join(message.split())[:500]}".removesuffix(": ")
    return Fault(_kind(status, text), cause.encode(errors="replace").decode(), _wait(headers))


def _kind(status: int, text: str) -> Kind:
    if status == 402 or _NO_CREDIT.search(text):
        return Kind.NO_CREDIT
    if status == 429:
        return Kind.THROTTLED
    if status in (401, 403, 407):
        return Kind.REFUSED if _FLAGGED.search(text) else Kind.NO_KEY
    if status == 413 or _TOO_LONG.search(text):
        return Kind.TOO_LONG
    if status < 500 and _NO_MODEL.search(text):
        return Kind.NO_MODEL
    if status in (404, 405, 501) or 300 <= status < 400:
        return Kind.NO_ROUTE
    return Kind.PASSING if status >= 500 or status in (408, 409, 425) else Kind.REFUSED


def _message(text: str) -> str:
    try:
        found = json.loads(text)
    except ValueError:
        return re.sub(r"<[^<>]*>", " ", text)
    for name in ("error", "detail", "message"):
        if isinstance(found, dict) and found.get(name):
            found = found[name]
    return found if isinstance(found, str) else json.dumps(found)


def _wait(headers: Mapping[str, str]) -> float | None:
    """`Retry-After` is seconds or a date. OpenAI and Azure also send milliseconds."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if (value := headers.get(name)) is None:
            continue
        try:
            seconds = float(value) * unit
        except ValueError:
            try:
                seconds = parsedate_to_datetime(value).timestamp() - time.time()
            except ValueError:
                continue
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    return None
