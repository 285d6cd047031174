"""Print a row's lineage: its problem, the attempt with the wrong step marked, and the outcome."""

from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from corrigo.storage.sql.lineage import Lineage
from corrigo.terminal.text import printable
from corrigo.terminal.turns import show_segments, turn_of_step

_Row = dict[str, Any]


def print_story(out: Console, lineage: Lineage) -> None:
    story = _Story(out, lineage)
    story.problem(lineage.rows["problems"][0])
    for variant in lineage.rows["variants"]:
        story.variant(variant)
    for attempt in lineage.rows["attempts"]:
        story.attempt(attempt)


class _Story:
    def __init__(self, out: Console, lineage: Lineage) -> None:
        self._out, self._lineage = out, lineage

    def problem(self, problem: _Row) -> None:
        self._say(f"Problem {problem['id']}{_origin(problem)}", "bold")
        self._say(problem["question"])
        imported = problem["imported_answer"]
        if gold := problem["answer"]:
            history = "confirmed" if imported == gold else f"imported as {imported}"
            self._say(f"Gold: {gold}" + (f" ({history})" if imported else ""))
        if problem["reference"]:
            self._say(f"Reference: {problem['reference']}", "dim")
        self._fate(problem["id"])
        for row in self._lineage.rows["rl"]:
            self._say(f"In `rl` ({row['split']}).", "green")

    def variant(self, variant: _Row) -> None:
        start = ", the starting rung" if variant["start"] else ""
        self._say(f"\nVariant {variant['id']}: {variant['format']}{start}", "bold")
        self._say(variant["prompt"])
        if variant["samples"]:
            self._say(f"Solved in {variant['successes']} of {variant['samples']} samples.")
        self._fate(variant["id"])

    def attempt(self, attempt: _Row) -> None:
        self._say(
            f"\nAttempt {attempt['id']} by {attempt['model']}{_origin(attempt)}: "
            f"{attempt['verdict']} ({attempt['purpose']}, answer: {attempt['answer']})",
            "bold",
        )
        diagnoses = self._lineage.where("diagnoses", attempt_id=attempt["id"])
        marks = {
            d["first_error_step"]: "guess" if d["trusted"] is False else "wrong" for d in diagnoses
        }
        turns, steps = attempt["turns"], attempt["steps"]
        if turns:
            marks = {turn_of_step(turns, steps, step): mark for step, mark in marks.items()}
        self._out.print(show_segments(turns, marks) if turns else _numbered(steps, marks))
        if attempt["score"] is not None:
            self._say(f"Score: {attempt['score']:g}")
        if attempt["feedback"]:
            self._say(f"Feedback: {attempt['feedback']}")
        for found in diagnoses:
            self._say(
                f"Diagnosis ({found['locator']}, {found['error_type']}, "
                f"confidence {found['confidence']:.2f}): {found['explanation']}"
            )
        self._fate(attempt["id"])
        for table, title in (("corrections", "Correction"), ("rejections", "Rejected proposal")):
            for row in self._lineage.where(table, attempt_id=attempt["id"]):
                self._proposal(title, row)

    def _proposal(self, title: str, row: _Row) -> None:
        self._say(f"\n{title} {row['id']}: {row['method']} ({row['family']})", "bold")
        self._out.print(show_segments(row["segments"]))
        if row.get("gates"):
            self._say(f"Gates passed: {', '.join(row['gates'])}.")
        for name, prefix in (("fix", ""), ("bare prefix", "control_")):
            if rollouts := row.get(f"{prefix}rollouts"):
                self._say(f"Solved from the {name} in {row[f'{prefix}successes']} of {rollouts}.")
        self._fate(row["id"])

    def _fate(self, row_id: str) -> None:
        for decision in self._lineage.where("decisions", subject_id=row_id):
            verb = "Noted" if decision["kept"] else "Dropped"
            match = f" (matched {decision['match_id']})" if decision["match_id"] else ""
            self._say(
                f"{verb} by {decision['stage']}, {decision['filter']}: {decision['reason']}{match}",
                "yellow",
            )
        for example in self._lineage.where("sft", id=row_id):
            self._say(f"In `sft` ({example['split']}).", "green")

    def _say(self, text: str, style: str = "") -> None:
        self._out.print(printable(text), style=style)


def _numbered(texts: list[str], marks: dict[int, str]) -> Table:
    steps = Table.grid(padding=(0, 2))
    steps.add_column(justify="right", no_wrap=True)
    steps.add_column(overflow="fold")
    for index, step in enumerate(texts):
        label = f"{marks[index]} > {index}" if index in marks else f"{index:>9}"
        style = "red" * (marks.get(index) == "wrong")
        steps.add_row(Text(label), Text(printable(step).strip()), style=style)
    return steps


def _origin(row: _Row) -> str:
    line = f", line {row['line']}" if row["line"] else ""
    return f" from {row['source']}{line}" if row["source"] else ""
