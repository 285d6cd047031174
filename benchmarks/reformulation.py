"""Choice forms made with no model: how many golds get them, and whether guessing beats chance.

Also runs the gates on Cog-DRIFT's released variants. The blind rules here are written apart from
those that the builder guards against.
"""

import asyncio
import json
import random
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from benchmarks.harness import arguments, print_table
from corrigo.storage.records.segments import Origin
from corrigo.synth.reformulation.choices import Choices, make_choices
from corrigo.synth.reformulation.gates import choice_fault, cloze_fault
from corrigo.synth.reformulation.perturbation import may_be_negative
from corrigo.synth.tasks.maths.answers.commitment import final_answer
from corrigo.synth.verifier import Verifier

Golds = list[tuple[str, str, list[str]]]
"""Each question and its gold, with a model's wrong answers if there are any."""


def size(option: str) -> float:
    numbers = [float(n) for n in re.findall(r"\d*\.?\d+", option)] or [0.0]
    fraction = len(numbers) == 2 and "frac" in option and numbers[1]
    value = numbers[0] / numbers[1] if fraction else sum(numbers)
    return -value if option.startswith("-") else value


def roundness(option: str) -> float:
    number = size(option)
    return max((d for d in (1, 2, 5, 10, 50, 100, 1000) if number and number % d == 0), default=0)


def rules(options: Sequence[str]) -> dict[str, Callable[[str], float]]:
    """Each rule picks the option with the highest score."""
    sizes = [size(option) for option in options]
    by_position = {f"position {i + 1}": options[i].__eq__ for i in range(len(options))}
    return {
        **by_position,
        "median": lambda o: -abs(sorted(sizes).index(size(o)) - (len(sizes) - 1) / 2),
        "nearest the mean": lambda o: -abs(size(o) - statistics.fmean(sizes)),
        "smallest": lambda o: -size(o),
        "largest": size,
        "longest": len,
        "shortest": lambda o: -len(o),
        "roundest": roundness,
    }


def blind_scores(sets: Sequence[Choices]) -> dict[str, float]:
    scores: dict[str, float] = defaultdict(float)
    for choices in sets:
        gold = choices.options[choices.origins.index("gold")]
        for name, score in rules(choices.options).items():
            best = max(map(score, choices.options))
            picks = [option for option in choices.options if score(option) == best]
            scores[name] += (gold in picks) / len(picks) / len(sets)
    return scores


async def measure(verifier: Verifier, name: str, golds: Golds) -> list[dict[str, object]]:
    made: dict[int, list[Choices | None]] = {4: [], 10: []}
    faults = Counter[int]()
    for index, (question, gold, wrong) in enumerate(golds):
        for count, sets in made.items():
            offered = dict.fromkeys(wrong, Origin.POLICY)
            seed, signed = f"{name}{index}", may_be_negative(question)
            choices = await make_choices(verifier, gold, offered, count, seed, signed=signed)
            sets.append(choices)
            faults[count] += bool(choices and await choice_fault(verifier, gold, choices.options))
    both = statistics.fmean(all(pair) for pair in zip(*made.values(), strict=True))
    rows: list[dict[str, object]] = []
    for count, sets in made.items():
        scores = blind_scores([choices for choices in sets if choices])
        best = max(scores, key=scores.__getitem__)
        own = [choices.origins.count(Origin.POLICY) for choices in sets if choices]
        rows.append(
            {
                "golds": name,
                "options": count,
                "both forms %": 100 * both,
                "gate failures": faults[count],
                "model's answers used": statistics.fmean(own),
                "best blind rule": best,
                "points over chance": round(100 * (scores[best] - 1 / count), 1),
            }
        )
    return rows


async def released_faults(verifier: Verifier, path: Path) -> dict[str, object]:
    found: dict[str, list[str]] = defaultdict(list)
    for key, entry in json.loads(path.read_text()).items():
        if entry["available"][-1:] != ["open_ended"]:
            found["no open form"].append(key)
        for name, variant in entry["variants"].items():
            prompt, gold = variant["prompt"][0]["content"], variant["gold_answer"]
            if name.endswith("choice"):
                options = re.findall(r"^[A-J]\. (.*)$", prompt, re.M)[
                    -(4 if "four" in name else 10) :
                ]
                if fault := await choice_fault(verifier, gold, options):
                    repeated = len(set(options)) < len(options)
                    kind = "an option repeated" if repeated else "options not proved distinct"
                    found["no one gold option" if "the gold" in fault else kind].append(key)
            cloze = re.search(r"should look like: (.*)\. Fill the blank", prompt, re.S)
            if cloze and cloze_fault(gold, cloze[1], "_"):
                found["cloze does not fit"].append(key)
    counts: dict[str, object] = {fault: len(set(keys)) for fault, keys in found.items()}
    return counts | {"q_643 among them": "q_643" in found["cloze does not fit"]}


def read_golds(data: Path) -> dict[str, Golds]:
    def rows(name: str) -> list[dict[str, object]]:
        return [json.loads(line) for line in (data / name).read_text().splitlines()]

    gsm8k = [
        (str(row["question"]), str(row["answer"]).split("####")[1].strip())
        for row in rows("gsm8k/test.jsonl")
    ]
    mistakes = [
        [
            final_answer(sample["solution"]) or ""
            for sample in row.values()
            if isinstance(sample, dict) and not sample["is_correct"]
        ]
        for row in rows("gsm8k_model_solutions/example_model_solutions.jsonl")
    ]
    return {
        "GSM8K test": [(*problem, []) for problem in gsm8k],
        "GSM8K test, with GPT-3's wrong answers": [
            (*p, wrong) for p, wrong in zip(gsm8k, mistakes, strict=True)
        ],
        "MATH-500": [
            (str(row["problem"]), str(row["answer"]), []) for row in rows("math500/test.jsonl")
        ],
    }


async def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sample", type=int, help="take only so many golds from each set")
    parser.add_argument("--only", choices=["choices", "released"])
    options = parser.parse_args()
    with closing(Verifier()) as verifier:
        for name, golds in read_golds(options.data).items() if options.only != "released" else ():
            chosen = random.Random(0).sample(golds, options.sample) if options.sample else golds
            print_table(await measure(verifier, name, chosen))
        if options.only != "choices":
            print_table(
                [await released_faults(verifier, options.data / "cog_drift/variants_lookup.json")]
            )


if __name__ == "__main__":
    asyncio.run(main())
