"""Count what became of one input's rows, say so, and stop the build if too many were bad."""

import math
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
_SPECIAL_TOKEN = re.compile(r"<[|｜][\w▁]{2,30}[|｜]>")
# A spreadsheet writes numbers in ways that mean something else in mathematics.
_DOUBTS = {
    _DECIMAL_COMMA: "so it is not one number, and in a gold such as 1.250 the point is a decimal "
    "point. If the file has decimal commas, save it with decimal points",
    re.compile(r"\([$€£]?\d+(?:,\d{3})*(?:\.\d+)?\)|\d[\d,.]*-"): "so it is not negative. If it "
    "should be, save it with a minus sign before it",
}


class NoSample(Unusable):
    """A row that belongs in its file and holds nothing to import: a total, a failed request, a
    reply to a picture, or a problem that fails its kind's proof."""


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
    best_reward: float = -math.inf
    problems: Counter[str] = field(default_factory=Counter)
    """How many rows gave each problem."""
    examples: list[SetAside] = field(default_factory=list)
    finishes_in_words: int = 0
    """Attempts that end as ReAct's do, at a problem whose gold has no digit."""
    token: tuple[int, str] | None = None
    """The first question that still holds a special token: its line, and the token."""
    doubts: dict[str, tuple[int, str]] = field(default_factory=dict)
    """For each doubt about a number, the first line and gold that raise it."""

    def set_aside(self, row: SetAside, *, excused: bool) -> None:
        self.bad += 1
        self.excused += excused
        if len(self.examples) < 3:
            self.examples.append(row)
        if self.bad == self.rows == _HOPELESS_ROWS and self.max_bad_share < 1:
            self.check()

    def see_question(self, line: int, question: str) -> None:
        if self.token is None and (token := _SPECIAL_TOKEN.search(question)):
            self.token = line, token[0]

    def see_gold(self, line: int, gold: str) -> None:
        for spelling, doubt in _DOUBTS.items():
            if doubt not in self.doubts and spelling.fullmatch(gold):
                self.doubts[doubt] = line, gold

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
        if self.finishes_in_words > self.attempts / 2:
            progress.warn(
                f"{self.name}: these agents answer in words, and are judged as mathematics. "
                "Add `task: {kind: qa}` to the recipe."
            )
        if self.token:
            progress.warn(
                f"{self.name}, line {self.token[0]}: the question holds `{self.token[1]}`. If that "
                "is from a chat template, name the plain questions as `problems`, or their column "
                "in `columns:`."
            )
        if re.search(r"\.(csv|tsv|txt|xls[xm])\b", self.name, re.I):
            for doubt, (line, gold) in self.doubts.items():
                progress.warn(
                    f"{self.name}, line {line}: the gold `{gold}` is kept as written, {doubt}."
                )

    def doubt_scale(self, progress: Progress, full: float) -> None:
        """Rewards that are all 0 only say that every attempt failed."""
        if self.best_reward > 0 and self.best_reward != full:
            progress.warn(
                f"{self.name}: the best reward is {self.best_reward:g}, and an attempt is correct "
                f"from {full:g} on. If the rewards have another scale, set `verify.full_reward`."
            )

    def _examples(self) -> str:
        shown = [f"line {row.line}: {row.reason}" for row in self.examples]
        return "; ".join(shown + ["and more"] * (self.bad > len(shown)))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
