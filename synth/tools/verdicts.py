"""Rule on a response that may hold tool calls."""

import re
from collections.abc import Sequence
from dataclasses import replace

from corrigo.storage.records.attempts import Verdict
from corrigo.storage.records.segments import Segment
from corrigo.synth.tasks.trace import exchanges_of, own_words
from corrigo.synth.verifier import Ruling, Verifier

_COMMITS = re.compile(r"\\boxed|<solution>|####|\banswer\b", re.IGNORECASE)
_FRAMING = re.compile(r"```\w*|</?[\w-]+>")


async def rule_on(
    verifier: Verifier, gold: str, response: str, turns: Sequence[Segment] | None
) -> Ruling:
    """Only the model's own words earn credit, but an output can cast doubt on blame.

    After a program has printed the gold, small models often go on to explain the program. The last
    number of that explanation is no wrong answer, and must not be diagnosed as one.
    """
    ruling = await verifier.acheck(gold, own_words(response, turns))
    exchanges = exchanges_of(turns or ())
    if ruling.verdict is not Verdict.WRONG or len(exchanges) < 2:
        return ruling
    *_, call, closing = exchanges
    if not call.calls or call.failed or _COMMITS.search(closing.said):
        return ruling
    printed = await verifier.acheck(gold, _FRAMING.sub("", call.output).strip())
    doubted = printed.verdict is Verdict.CORRECT
    return replace(ruling, verdict=Verdict.UNDECIDED) if doubted else ruling
