"""The commands that a long command suggests when it ends."""

import shlex
from collections.abc import Iterable

from rich.console import Console

from corrigo.terminal.text import printable


def print_next_steps(out: Console, commands: Iterable[str], corpus: str) -> None:
    where = "" if corpus == "corpus" else f" --corpus {shlex.quote(corpus)}"
    out.print("\nNext", style="bold")
    for command in commands:
        out.print(printable(f"  corrigo {command}{where}"), soft_wrap=True)
