"""Solutions whose first wrong step people have labelled, as cases for the locators."""

import hashlib
import json
import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from corrigo.storage.ids import digest
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.problems import Problem
from corrigo.synth.diagnosis.locator import WrongAttempt
from corrigo.synth.tasks.maths.answers.commitment import final_answer
from corrigo.synth.tasks.maths.equations import equations

_CHOICE = re.compile(r"Solution: Choice[_ ]([A-D])\b")
_OPTION = re.compile(r"^([A-D]): (.*)", re.MULTILINE)


@dataclass(frozen=True)
class Labelled:
    case: WrongAttempt
    step: int | None
    """None for a correct solution."""
    origin: str | None = None
    """The same for all forms of one solution, if it has several."""

    problem: str | None = None
    """What it is split by, if that is not the case's question."""

    @property
    def for_tuning(self) -> bool:
        """Half the questions are for tuning. The rest are only ever counted."""
        words = (self.problem or self.case.question).split()
        return hashlib.sha256(" ".join(words).encode()).digest()[0] % 2 == 0


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def make_case(
    question: str, gold: str, reference: str | None, steps: Sequence[str]
) -> WrongAttempt:
    response = "\n".join(steps)
    attempt = Attempt(
        id=digest(question, steps),
        problem_id=digest(question),
        model="imported",
        sample_index=0,
        prompt=question,
        response=response,
        steps=tuple(steps),
        answer=final_answer(response),
    )
    problem = Problem(id="", question=question, answer=gold, reference=reference, source="")
    return WrongAttempt(attempt=attempt, problem=problem)


def mr_gsm8k(data: Path) -> Iterator[Labelled]:
    def letters(question: str) -> str:
        return re.sub(r"\W", "", question.lower())

    references = {
        letters(r["question"]): r["answer"] for r in read_lines(data / "gsm8k/test.jsonl")
    }
    for row in json.loads((data / "mr_gsm8k/processed_test.json").read_text("utf-8")):
        if reference := references.get(letters(row["problem"])):
            gold = reference.rpartition("####")[2].strip()
            case = make_case(row["problem"], gold, reference, row["steps"])
            yield Labelled(case, row["label"] if row["label"] >= 0 else None)


def mr_ben(data: Path, *, values_as_golds: bool = False) -> Iterator[Labelled]:
    """Multiple choice, with no references. The chosen letter is put in a box.

    With `values_as_golds`, it is an open question, and an option's text stands for its letter.
    """
    problems = json.loads((data / "mr_ben/math.json").read_text("utf-8"))
    for row in chain.from_iterable(problems.values()):
        whole = f"{row['Question']}\n{row['Options']}"
        answers = {letter: letter for letter in "ABCD"}
        if values_as_golds:
            answers |= {letter: text.strip() for letter, text in _OPTION.findall(row["Options"])}
        *steps, last = row["Model_Solution_Steps"]
        if choice := _CHOICE.match(last):
            last = f"Solution: \\boxed{{{answers[choice[1]]}}}{last[choice.end() :]}"
        gold = answers[row["Ground_Truth_Answer_Modified"]]
        label = row["Model_Solution_First_Error_Step"]
        step = int(label) - 1 if label.isdigit() else None
        case = make_case(row["Question"] if values_as_golds else whole, gold, None, [*steps, last])
        yield Labelled(case, step, digest(whole, steps), whole)


def bigbench_mistake(data: Path) -> Iterator[Labelled]:
    for row in read_lines(data / "bigbench_mistake/multistep_arithmetic.jsonl"):
        case = make_case(row["input"], row["target"], None, row["steps"])
        yield Labelled(case, row["mistake_index"])


def restyled(labelled: Labelled) -> Labelled:
    """The same solution as a chat model would set it out, with the label moved to match.

    It gains an opening that restates the question, and its lines are joined in ones to threes
    under numbered headings, with their equations in LaTeX.
    """
    case = labelled.case
    rng = random.Random(case.attempt.id)
    lines = [re.sub(r"^Step \d+:\s*|<<.*?>>", "", step) for step in case.steps]
    body = next((i for i, line in enumerate(lines) if line.startswith("####")), len(lines))
    facts = "".join(f"\n- {s}" for s in re.split(r"(?<=\.)\s+", case.question)[:-1])
    steps = [f"To solve this, let's go step by step. We are given:{facts}"]
    moved: list[int] = []
    while len(moved) < body:
        group = lines[len(moved) : min(body, len(moved) + rng.randint(1, 3))]
        moved += [len(steps)] * len(group)
        text = "\n".join(f"   - {_in_latex(line, rng)}" for line in group)
        steps.append(f"{len(steps)}. **Work out the next quantity:**\n{text}")
    steps.append(f"Therefore, the final answer is \\(\\boxed{{{case.attempt.answer}}}\\).")
    moved += [len(steps) - 1] * (len(lines) - body)
    step = None if labelled.step is None else moved[labelled.step]
    made = make_case(case.question, case.gold, case.reference, steps)
    return Labelled(replace(made, siblings=case.siblings), step, case.attempt.id)


def with_siblings(data: Path, rows: Sequence[Labelled]) -> list[Labelled]:
    """The rows that GPT-3 also solved, with its solutions in place of the reference."""
    siblings: dict[str, list[str]] = defaultdict(list)
    for row in read_lines(data / "gsm8k_model_solutions/example_model_solutions.jsonl"):
        models = (value for value in row.values() if isinstance(value, dict))
        siblings[row["question"]] += [m["solution"] for m in models if m["is_correct"]][:3]
    solved = (row for row in rows if siblings[row.case.question])
    return [without_reference(row, tuple(siblings[row.case.question])) for row in solved]


def without_reference(labelled: Labelled, siblings: tuple[str, ...] = ()) -> Labelled:
    problem = replace(labelled.case.problem, reference=None)
    return replace(labelled, case=replace(labelled.case, problem=problem, siblings=siblings))


def _in_latex(line: str, rng: random.Random) -> str:
    found = equations(line)
    if len(found) != 1:
        return line
    start, end = found[0].start, found[0].end
    latex = re.sub(r"([$%])", r"\\\1", line[start:end])
    latex = re.sub(r"(?<= )x(?= )|\*", r"\\times ", latex)
    latex = re.sub(r"(?<=\d)( [a-z][a-z /]+[a-z])", r"\\text{\1}", latex)
    latex = re.sub(r"(?<![\d.,$])([\d.]+) ?/ ?([\d.]+)(?![\d,])", r"\\frac{\1}{\2}", latex)
    before, after = rng.choice([("\\(", "\\)"), ("\n\\[\n", "\n\\]\n"), ("$", "$")])
    return f"{line[:start]}{before}{latex}{after}{line[end:]}"
