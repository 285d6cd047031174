"""The segments of an example or a trace, as the parts that a card shows."""

from corrigo.report.typesetting import typeset
from corrigo.report.version import Row
from corrigo.terminal.turns import in_turns

_MOST_PARTS = 40


def typeset_parts(segments: list[Row], limit: int = 4000) -> Row:
    parts = in_turns(segments)
    for part in parts[:_MOST_PARTS]:
        is_prose = part["do"] in (None, "says")
        text = part["text"].strip(None if is_prose else "\n")
        part["html"] = typeset(text, limit, math=is_prose)
    return {"parts": parts[:_MOST_PARTS], "more_parts": len(parts[_MOST_PARTS:])}
