"""Lay a trace out turn by turn, for the terminal and the report."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from rich.table import Table
from rich.text import Text

from corrigo.synth.tools.calls import Call, calls_in
from corrigo.terminal.text import printable

_Row = Mapping[str, Any]
_STYLES = {"error": "red", "reflection": "yellow", "fix": "green", "tool_output": "dim"}


def show_segments(segments: Sequence[_Row], marks: Mapping[int, str] | None = None) -> Table:
    """`marks` name what a diagnosis says of a turn: wrong or guess."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    turn = None
    for part in in_turns(segments):
        mark = (marks or {}).get(part["turn"])
        if turn != (turn := part["turn"]):
            table.add_row(Text(f"{mark} > turn {turn}" if mark else f"turn {turn}", style="bold"))
        is_usual = part["do"] and part["kind"] in ("continuation", "tool_output")
        name = ": ".join(filter(None, [None if is_usual else part["kind"], part["do"]]))
        label = f"  {name} ({part['origin']}{'' if part['train'] else ', masked'})"
        is_wrong = mark == "wrong" and not _is_reply(part)
        style = _STYLES.get("error" if is_wrong else part["kind"], "")
        table.add_row(Text(label), Text(printable(part["text"]).strip(), style=style))
    return table


def in_turns(segments: Sequence[_Row]) -> list[dict[str, Any]]:
    """Segments with each call set apart, and with what they `do`: says, calls, output or user.

    `turn` counts from 0. Both are None in text that nothing replied to.
    """
    if not any(map(_is_reply, segments)):
        return [{**segment, "turn": None, "do": None} for segment in segments]
    parts: list[dict[str, Any]] = []
    turn = 0
    for index, segment in enumerate(segments):
        if _is_reply(segment):
            do = segment["role"] if segment["role"] in ("user", "system") else "output"
            parts.append({**segment, "turn": turn, "do": do})
            continue
        turn += index > 0 and _is_reply(segments[index - 1])
        answered = any(map(_is_reply, segments[index + 1 : index + 2]))
        pieces = _pieces(segment["text"]) if answered else [("says", segment["text"])]
        parts += [
            {**segment, "turn": turn, "do": do, "text": text} for do, text in pieces if text.strip()
        ]
    return parts


def turn_of_step(turns: Sequence[_Row], steps: Sequence[str], step: int) -> int:
    """The turn in which a step starts. In mathematics a turn holds several."""
    left, turn = len("".join(steps[:step])), 0
    for before, segment in pairwise(turns):
        if (left := left - len(before["text"])) < 0:
            break
        turn += _is_reply(before) and not _is_reply(segment)
    return turn


def _is_reply(segment: _Row) -> bool:
    return bool(segment["kind"] == "tool_output")


def _pieces(text: str) -> Iterator[tuple[str, str]]:
    end = 0
    for call in calls_in(text):
        yield "says", text[end : call.start]
        yield "calls", _spelt(call)
        end = call.end
    yield "says", text[end:]


def _spelt(call: Call) -> str:
    """Without JSON's escapes, so that a program reads as one."""
    if call.name is None:
        return call.text
    lines = [call.name]
    for name, value in call.arguments.items():
        text = value.strip("\n") if isinstance(value, str) else json.dumps(value, default=str)
        lines.append(f"{name}:\n{text}" if "\n" in text else f"{name}: {text}")
    return "\n".join(lines)
