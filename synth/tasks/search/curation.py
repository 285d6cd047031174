"""SimpleDeepSearcher's choice of questions and traces, by rule where it asks a model."""

import re
from collections.abc import Sequence

from corrigo.synth.tasks.curation import Curation
from corrigo.synth.tasks.search.evidence import unframed
from corrigo.synth.tasks.search.names import names_in
from corrigo.synth.tasks.trace import Exchange

_INTERROGATIVE = re.compile(r"\b(?:what|when|where|which|who|whom|whose|why|how)\b", re.IGNORECASE)


def _hops(question: str) -> int:
    """Each interrogative word tends to stand for a fact that has to be found."""
    return len(_INTERROGATIVE.findall(question))


def _idle_search(trace: Sequence[Exchange]) -> str | None:
    seen: set[str] = set()
    for turn, exchange in enumerate(trace):
        pages = {line.strip() for line in unframed(exchange.output).splitlines()} - {""}
        searches = any(call.name == "search" for call in exchange.calls)
        if searches and not exchange.failed and pages <= seen:
            return f"Its search in turn {turn} brings no new passage."
        seen |= pages
    return None


CURATION = Curation(depth=_hops, keywords=names_in, waste=_idle_search)
