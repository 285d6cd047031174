"""Put text on a terminal as text: a model's output may hold markup and escape codes."""

import re
import shlex
import sys
from collections.abc import Iterable

from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_PIPE_WIDTH = 10_000


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text.replace("\r\n", "\n"))


def console(*, stderr: bool = False) -> Console:
    """Results go to stdout, all else to stderr. Lines are wrapped only for a person."""
    watched = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr,
        markup=False,
        highlight=False,
        emoji=False,
        width=None if watched else _PIPE_WIDTH,
    )


def print_next_steps(out: Console, commands: Iterable[str], corpus: str) -> None:
    where = "" if corpus == "corpus" else f" --corpus {shlex.quote(corpus)}"
    out.print("\nNext", style="bold")
    for command in commands:
        out.print(printable(f"  corrigo {command}{where}"), soft_wrap=True)
