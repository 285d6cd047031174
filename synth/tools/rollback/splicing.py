"""CLEANER's similarity-aware rollback: a failed call and its retry become one sound call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from corrigo.storage import spans
from corrigo.storage.records.segments import Kind, Origin, Segment
from corrigo.synth.tasks.trace import Exchange, cut
from corrigo.synth.tools.calls import Call
from corrigo.synth.tools.rollback.mentions import scrubbed, scrubbed_code
from corrigo.synth.tools.rollback.state import Entangled, carried

# Both are CLEANER's.
SIMILAR = 0.5
RETRIES = 3

# The comparison is quadratic.
_COMPARED_CHARACTERS = 10_000


@dataclass(frozen=True)
class Splice:
    reasoning: str
    calls: str
    similarity: float
    failures: int
    carried: int
    """Statements that were moved over from the failed calls."""
    origin: Origin
    """Who wrote the retry."""

    @property
    def is_shallow(self) -> bool:
        return self.similarity >= SIMILAR

    @property
    def said(self) -> str:
        return self.reasoning + self.calls


def splice(
    before: Sequence[Exchange],
    failed: Sequence[Exchange],
    later: Sequence[Exchange],
    question: str,
    origin: Origin = Origin.POLICY,
) -> Splice | Entangled:
    """What the model is to have said in place of `failed` and the retry, which is `later[0]`."""
    original, retry = failed[0], later[0]
    is_python = any(call.is_python for call in retry.calls)
    statements = carried(before, failed, later) if is_python else []
    if isinstance(statements, Entangled):
        return statements
    calls: list[str] = []
    programs = []
    for text in dict.fromkeys(call.text for call in retry.calls):
        call, *more = (call for call in retry.calls if call.text == text)
        if not call.is_python:
            programs.append(_arguments(call))
            calls.append(text)
            continue
        code = scrubbed_code(
            "\n".join([*statements, "", call.code] if not calls else [call.code]), question
        )
        programs.append(code)
        calls.append(text if more and code == call.code else call.with_code(code))
    tried = original.code if is_python else "\n".join(map(_arguments, original.calls))
    old, new = (code[:_COMPARED_CHARACTERS] for code in (tried, "\n".join(programs)))
    similarity = SequenceMatcher(None, old, new, autojunk=False).ratio()
    reasoning = original.reasoning
    if similarity < SIMILAR:
        reasoning = _in_place_of(reasoning, scrubbed(retry.reasoning, question, answers_error=True))
    ending = retry.said[len(retry.said.rstrip()) :]
    return Splice(
        reasoning, "\n".join(calls) + ending, similarity, len(failed), len(statements), origin
    )


def without_mentions(exchange: Exchange, question: str) -> Exchange:
    """A later turn, less what it says of the errors."""
    said, end = "", 0
    for call in exchange.calls:
        if call.start >= end:
            said += scrubbed(exchange.said[end : call.start], question)
            code = scrubbed_code(call.code, question) if call.is_python else call.code
            said += call.with_code(code)
            end = call.end
    return replace(exchange, said=said + scrubbed(exchange.said[end:], question))


def segments_of(trace: Sequence[Exchange], splices: dict[int, Splice]) -> tuple[Segment, ...]:
    """A purified trace, in which `splices` are at their indexes."""
    first = min(splices)
    own = [segment for exchange in trace[:first] for segment in exchange.segments()]
    segments = list(cut(own, sum(len(segment.text) for segment in own)))
    for index, exchange in enumerate(trace[first:], first):
        if index not in splices:
            segments += exchange.segments()
            continue
        kept = splices[index].reasoning if splices[index].is_shallow else ""
        kind = Kind.PREFIX if index == first else Kind.CONTINUATION
        segments += Exchange(kept, masked=exchange.masked).segments(kind)
        fix, *outputs = replace(exchange, said=exchange.said[len(kept) :]).segments(Kind.FIX)
        segments += [replace(fix, origin=splices[index].origin), *outputs]
    return tuple(segments)


def evidence_of(splices: dict[int, Splice]) -> dict[str, object]:
    made = [splices[index] for index in sorted(splices)]
    return {
        "shallow": sum(splice.is_shallow for splice in made),
        "deep": sum(not splice.is_shallow for splice in made),
        "similarities": [round(splice.similarity, 3) for splice in made],
        "removed_calls": sum(splice.failures for splice in made),
        "carried_statements": sum(splice.carried for splice in made),
    }


def _arguments(call: Call) -> str:
    """Without the JSON around them, which would make any two calls look alike."""
    return " ".join(map(str, call.arguments.values())) or call.body


def _in_place_of(old: str, new: str) -> str:
    """The new reasoning, which must leave a thinking block open or closed as the old one did."""
    new = new.lstrip()
    new = new if not new or new.endswith("\n") else f"{new.rstrip()}\n"
    opened, closed = spans.openings(old), spans.closings(old)
    if spans.leading_tag(old) and not closed and not spans.openings(new):
        return f"{opened[0][0]}\n{new}"
    if closed and not opened and not spans.closings(new):
        return f"{closed[0][0]}\n{new}"
    return new
