"""Show a training example's segments on a terminal."""

from collections.abc import Iterable, Mapping
from typing import Any

from rich.table import Table
from rich.text import Text

from corrigo.terminal.text import printable

_STYLES = {"error": "red", "reflection": "yellow", "fix": "green", "tool_output": "dim"}


def show_segments(segments: Iterable[Mapping[str, Any]]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for segment in segments:
        label = f"  {segment['kind']} ({segment['origin']}{'' if segment['train'] else ', masked'})"
        text = printable(segment["text"]).strip()
        table.add_row(Text(label), Text(text, style=_STYLES.get(segment["kind"], "")))
    return table
