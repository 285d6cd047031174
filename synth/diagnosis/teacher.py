"""Ask the teacher for a JSON object, and check what comes back."""

import json
import re
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel

from corrigo.storage import spans
from corrigo.synth.engines.protocol import Request, Sampling
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.task import chat

_Reply = TypeVar("_Reply", bound=BaseModel)
_TRIES = 2
_OPENING = re.compile(r'\{\s*"')
# LaTeX in JSON often has single backslashes, of which \f, \t, \n and \b would pass for escapes.
_BACKSLASH = re.compile(
    r'(\\["\\/]|\\u[0-9a-fA-F]{4}|\\[rt](?![a-z])|\\n(?!(?:eq?|ot|otin|mid)(?![a-z.])))|\\'
)


async def ask(
    kit: Kit,
    prompt: str,
    shape: type[_Reply],
    *,
    purpose: str,
    sample: int = 0,
    thinking: bool = False,
    limits: dict[str, dict[str, Any]] | None = None,
    valid: Callable[[_Reply], bool] = lambda _: True,
) -> _Reply | None:
    """None if no try gives a valid reply. `limits` adds to the schemas of the fields.

    A schema would leave no room for `thinking`, so then only the last try has one, and no thought.
    """
    assert kit.teacher is not None
    # Left open, it lets a small model invent further keys up to the length limit.
    schema: dict[str, Any] = shape.model_json_schema() | {"additionalProperties": False}
    for name, limit in (limits or {}).items():
        schema["properties"][name] |= limit
    for retry in range(_TRIES):
        thinks = thinking and retry < _TRIES - 1
        request = Request(
            messages=chat(prompt),
            sampling=Sampling(
                max_tokens=max(1024, kit.sampling.max_tokens), seed=kit.sampling.seed
            ),
            purpose=purpose,
            sample=sample,
            retry=retry,
            thinking=thinks,
            schema=None if thinks else schema,
        )
        text = (await kit.teacher.complete(request)).text
        reply = None if spans.ends_in_thought(text) else _read(text, shape)
        if reply is not None and valid(reply):
            return reply
    return None


def _read(text: str, shape: type[_Reply]) -> _Reply | None:
    """The last fitting object, whatever thinking, prose or code fence surrounds it."""
    text = _BACKSLASH.sub(lambda match: match[1] or "\\\\", spans.after_thought(text))
    decoder = json.JSONDecoder(strict=False)
    for opening in reversed(list(_OPENING.finditer(text))[-8:]):
        try:
            return shape.model_validate(decoder.raw_decode(text, opening.start())[0])
        except (ValueError, RecursionError):
            continue
    return None
