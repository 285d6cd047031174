"""The locators that need no model, against people's labels: accuracy, confidence and speed."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import cast

from benchmarks.harness import arguments, print_table
from benchmarks.labelled_steps import (
    Labelled,
    bigbench_mistake,
    mr_ben,
    mr_gsm8k,
    read_lines,
    restyled,
    with_siblings,
    without_reference,
)
from corrigo.storage.records.diagnoses import Diagnosis
from corrigo.synth.diagnosis.calibration import TRUSTED
from corrigo.synth.diagnosis.cascade import diagnose
from corrigo.synth.diagnosis.settings import DiagnoseSettings
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.maths.equations import numbers, standing_slips
from corrigo.synth.tasks.maths.working import value_of
from corrigo.synth.verifier import Verifier

_KIT = cast(Kit, SimpleNamespace(kind=Verifier().kind))  # These locators ask no model.


def diagnoses(rows: Sequence[Labelled], *locate: str) -> list[Diagnosis | None]:
    settings = DiagnoseSettings(locate=locate) if locate else DiagnoseSettings()

    async def each() -> list[Diagnosis | None]:
        return [await diagnose(_KIT, replace(row.case, settings=settings)) for row in rows]

    return asyncio.run(each())


def first_new_number(row: Labelled) -> int | None:
    """The baseline: the first step with a number in neither the question nor the reference."""
    known = {number.value for number in numbers(f"{row.case.question} {row.case.reference}")}
    for index, step in enumerate(row.case.steps):
        if any(number.value not in known for number in numbers(step.split(":", 1)[-1])):
            return index
    return None


def scored(rows: Sequence[Labelled], *locate: str) -> list[tuple[float, bool]]:
    """Each row's confidence and whether its step was found, the most confident first."""
    pairs = zip(diagnoses(rows, *locate), rows, strict=True)
    found = [(d.confidence, d.first_error_step == r.step) if d else (0.0, False) for d, r in pairs]
    return sorted(found, key=lambda pair: -pair[0])


def share(hits: Sequence[bool]) -> str:
    return f"{sum(hits) / len(hits):.1%}" if hits else "-"


def accuracy(name: str, rows: Sequence[Labelled]) -> dict[str, object]:
    found = scored(rows)
    trusted = [hit for confidence, hit in found if confidence >= TRUSTED]
    return {
        "set": name,
        "wrong solutions": len(rows),
        "located": share([confidence > 0 for confidence, _ in found]),
        "exact step": share([hit for _, hit in found]),
        "trusted": share([confidence >= TRUSTED for confidence, _ in found]),
        "exact among those": share(trusted),
        "first new number": share([first_new_number(row) == row.step for row in rows]),
    }


def calibration(rows: Sequence[Labelled]) -> list[dict[str, object]]:
    found = scored(rows)
    table: list[dict[str, object]] = []
    for low, high in ((0.9, 1.0), (TRUSTED, 0.9), (0.5, TRUSTED), (0, 0.5)):
        hits = [hit for confidence, hit in found if confidence and low <= confidence < high]
        table.append({"confidence": f"{low}-{high}", "rows": len(hits), "exact": share(hits)})
    return table


def arithmetic(name: str, rows: Sequence[Labelled]) -> dict[str, object]:
    right = [row for row in rows if row.step is None]
    wrong = [row for row in rows if row.step is not None]
    flagged = [bool(standing_slips(row.case.attempt.response)) for row in right]
    placed = [hit for confidence, hit in scored(wrong, "arithmetic") if confidence]
    return {
        "set": name,
        "correct solutions flagged": f"{sum(flagged)} of {len(right)} ({share(flagged)})",
        "of which with a wrong answer": sum(
            hit and value_of(row.case.attempt.answer) != value_of(row.case.gold)
            for hit, row in zip(flagged, right, strict=True)
        ),
        "wrong solutions placed": f"{len(placed)} of {len(wrong)}",
        "exact among those": share(placed),
    }


def speed(rows: Sequence[Labelled]) -> list[dict[str, object]]:
    """Attempts a second of processor time. It runs first, while no question has been cached."""
    rates = {}
    for locate in (("arithmetic", "reference"), ("arithmetic",)):
        start = time.process_time()
        diagnoses(rows, *locate)
        rates[", ".join(locate)] = len(rows) / (time.process_time() - start)
    start = time.process_time()
    for row in rows:
        first_new_number(row)
    baseline = len(rows) / (time.process_time() - start)
    return [
        {"locate": name, "attempts a second": round(rate), "of the baseline": rate / baseline}
        for name, rate in rates.items()
    ]


def _to_report(rows: Iterable[Labelled]) -> list[Labelled]:
    return [row for row in rows if row.step is not None and not row.for_tuning]


def main() -> None:
    data = arguments(__doc__).parse_args().data
    everything = list(mr_gsm8k(data))
    wrong = [row for row in everything if row.step is not None]
    print_table(speed(wrong))
    held_out = _to_report(wrong)
    guided = with_siblings(data, held_out)
    bigbench = list(bigbench_mistake(data))
    sets = {
        "MR-GSM8K, report half": held_out,
        "MR-GSM8K, tuning half": [row for row in wrong if row.for_tuning],
        "Report half, restyled": list(map(restyled, held_out)),
        "Report half, siblings for a guide": guided,
        "Report half, gold alone": list(map(without_reference, held_out)),
        "Mr-Ben, report half": _to_report(mr_ben(data)),
        "The same, with values as golds": _to_report(mr_ben(data, values_as_golds=True)),
        "BIG-Bench Mistake, report half": _to_report(bigbench),
    }
    print_table([accuracy(name, rows) for name, rows in sets.items()])
    print_table(calibration(held_out))
    print_table([arithmetic("MR-GSM8K", everything), arithmetic("BIG-Bench Mistake", bigbench)])
    samples = read_lines(data / "qwen_math_samples/math_cot_100.jsonl")
    pairs = (pair for row in samples for pair in zip(row["score"], row["code"], strict=True))
    counts = Counter((right, bool(standing_slips(text))) for right, text in pairs)
    print_table(
        [
            {
                "Qwen2.5-Math samples": "correct" if right else "wrong",
                "with a false equation": counts[right, True],
                "of": counts[right, True] + counts[right, False],
            }
            for right in (True, False)
        ]
    )


if __name__ == "__main__":
    main()
