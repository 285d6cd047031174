"""Count what became of one input's rows, say so, and stop the build if too many were bad."""

import re
from collections import Counter
from dataclasses import dataclass, field

from corrigo.pipelines.progress import Progress
from corrigo.pipelines.stages.importing.golds import Unusable
from corrigo.storage.errors import UserError
from corrigo.storage.records.problems import SetAside

# A share means little until so many rows are in. It matters where `limit` ends the reading early.
_ENOUGH_ROWS = 100
_HOPELESS_ROWS = 5_000
_DECIMAL_COMMA = re.compile(
    r"-?(?:\d+,(?:\d{1,2}|\d{4,})|0,\d+|\d{1,3}(?:[.\s]\d{3})+,\d+|\d{1,3}(?:\.\d{3}){2,})"
)


class NoSample(Unusable):
    """A row that belongs in its file and holds nothing to import: a total, or a failed request."""


@dataclass
class Tally:
    name: str
    max_bad_share: float
    rows: int = 0
    attempts: int = 0
    bad: int = 0
    excused: int = 0
    """Those of the bad rows that are no sign of a misread file."""
    cut_short: bool = False
    problems: Counter[str] = field(default_factory=Counter)
    """How many rows gave each problem."""
    examples: list[SetAside] = field(default_factory=list)
    decimal_comma: tuple[int, str] | None = None

    def set_aside(self, row: SetAside, *, excused: bool) -> None:
        self.bad += 1
        self.excused += excused
        if len(self.examples) < 3:
            self.examples.append(row)
        if self.bad == self.rows == _HOPELESS_ROWS and self.max_bad_share < 1:
            self.check()

    def see_gold(self, line: int, gold: str) -> None:
        if self.decimal_comma is None and _DECIMAL_COMMA.fullmatch(gold):
            self.decimal_comma = line, gold

    def check(self) -> None:
        rows = max(self.rows, _ENOUGH_ROWS) if self.cut_short else self.rows
        if self.bad - self.excused > self.max_bad_share * rows:
            raise UserError(
                f"{self.name}: {self.bad:,} of {self.rows:,} rows cannot be used "
                f"({self._examples()}). Mend them, or check `columns:`. To go on without them, "
                f"raise `import.max_bad_share`, which is {self.max_bad_share:g}."
            )

    def report(self, progress: Progress, layout: str) -> None:
        counts = [counted(len(self.problems), "problem")]
        if self.attempts:
            counts.append(counted(self.attempts, "attempt"))
        elif repeats := self.problems.total() - len(self.problems):
            counts.append(f"{counted(repeats, 'repeated row')} merged")
        progress.note(f"{self.name}: {', '.join(counts)} ({layout})")
        if self.bad:
            progress.warn(
                f"{self.name}: {self.bad:,} of {self.rows:,} rows set aside ({self._examples()}). "
                "The table `set_aside` lists them."
            )
        if self.decimal_comma and re.search(r"\.(csv|tsv|txt)\b", self.name, re.I):
            line, gold = self.decimal_comma
            progress.warn(
                f"{self.name}, line {line}: the gold `{gold}` is kept as written, so it is not "
                "one number. If the file has decimal commas, save it with decimal points."
            )

    def _examples(self) -> str:
        shown = [f"line {row.line}: {row.reason}" for row in self.examples]
        return "; ".join(shown + ["and more"] * (self.bad > len(shown)))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
