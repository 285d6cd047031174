"""Progress on stderr: a live bar on a terminal, and a line now and then in a log."""

import threading
import time
from collections.abc import Callable

from rich.console import RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from corrigo.pipelines.progress import Progress
from corrigo.terminal.text import console, printable

_SECONDS_BETWEEN_LINES, _LONGEST_SILENCE = 20, 120
_ENOUGH_TO_FORETELL = 256


class TerminalProgress(Progress):
    def __init__(self) -> None:
        self._console = console(stderr=True)
        self._live: Live | None = None
        self._last_line = 0.0
        self._over = threading.Event()
        self._begin("", None, None)

    def start(self, stage: str, total: int | None, tokens: Callable[[], int] | None = None) -> None:
        self._stop_bar()
        self._begin(stage, total, tokens)
        if self._console.is_terminal:
            self._live = Live(
                console=self._console,
                get_renderable=self._bar,
                refresh_per_second=2,
                transient=True,
                redirect_stdout=False,
            )
            self._live.start()
        else:
            self._over = threading.Event()
            threading.Thread(target=self._break_silences, args=(self._over,), daemon=True).start()

    def advance(self, items: int = 1) -> None:
        self._done += items
        if not self._live and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._print_line()

    def finish(self) -> None:
        self._stop_bar()
        self._console.print(f"{self._stage:<12} {self._status(over=True)}")

    def note(self, message: str) -> None:
        self._console.print(printable(message), style="dim")

    def warn(self, message: str) -> None:
        self._console.print(f"Warning: {printable(message)}", style="yellow")

    def _begin(self, stage: str, total: int | None, tokens: Callable[[], int] | None) -> None:
        self._stage, self._total, self._done = stage, total, 0
        self._tokens = tokens or (lambda: 0)
        self._tokens_before = self._tokens()
        self._started = self._last_line = time.monotonic()

    def _print_line(self) -> None:
        self._last_line = time.monotonic()
        self._console.print(f"{self._stage:<12} {self._status()}")

    def _break_silences(self, over: threading.Event) -> None:
        """Where each item takes many calls, none may end for a long time."""
        while not over.wait(_LONGEST_SILENCE / 8):
            if time.monotonic() - self._last_line > _LONGEST_SILENCE:
                self._print_line()

    def _stop_bar(self) -> None:
        self._over.set()
        if self._live:
            self._live.stop()
            self._live = None

    def _bar(self) -> RenderableType:
        row = Table.grid(padding=(0, 1))
        bar = ProgressBar(self._total, self._done, width=24)
        row.add_row(Text(f"{self._stage:<12}"), bar, Text(self._status()))
        return row

    def _status(self, *, over: bool = False) -> str:
        seconds = max(time.monotonic() - self._started, 1e-9)
        parts = [f"{self._done:,}" + (f"/{self._total:,}" if self._total else ""), _clock(seconds)]
        if tokens := self._tokens() - self._tokens_before:
            parts.append(f"{tokens / seconds:,.0f} tokens/s")
        # Items in one batch end at about the same time, so the first few foretell nothing.
        if self._total and self._done >= min(self._total / 3, _ENOUGH_TO_FORETELL) and not over:
            parts.append(f"{_clock(seconds * (self._total / self._done - 1))} left")
        return "  ".join(parts)


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
    )
