"""Verdicts and speed of the verifier, beside plain math-verify on the same pairs."""

import json
import logging
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import math_verify

from benchmarks.harness import arguments, print_table
from corrigo.pipelines.stages.importing.options import with_options
from corrigo.storage.records.problems import Problem
from corrigo.synth.verifier import Verifier

Judge = Callable[[str, str], str]
VERDICTS = ("correct", "wrong", "undecided", "no_answer")
Labelled = list[tuple[str, str, bool]]


def plain_math_verify(gold: str, response: str) -> str:
    # A bare LaTeX gold parses to nothing, so it gets the delimiters that it needs.
    wanted = math_verify.parse(gold if "$" in gold else f"${gold}$")
    given = math_verify.parse(response)
    if not given:
        return "no_answer"
    return "correct" if math_verify.verify(wanted, given) else "wrong"


def lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def gpt3_solutions(data: Path) -> Labelled:
    return [
        (row["ground_truth"].rpartition("A:")[2].strip(), value["solution"], value["is_correct"])
        for row in lines(data / "gsm8k_model_solutions/example_model_solutions.jsonl")
        for value in row.values()
        if isinstance(value, dict)
    ]


def labelled_sets(data: Path) -> dict[str, Labelled]:
    hard = json.loads((data / "hardverify_math/sample.json").read_text("utf-8"))
    unmarked = [row["answer"].split("\n#### ") for row in lines(data / "gsm8k/test.jsonl")]
    return {
        "HardVerify-Math, equal": [
            (row["ground_truth"], rf"\boxed{{{row['fn_output']}}}", True) for row in hard
        ],
        "HardVerify-Math, unequal": [
            (row["ground_truth"], rf"\boxed{{{row['tn_output']}}}", False) for row in hard
        ],
        "MATH-500 solutions": [
            (row["answer"], row["solution"], True) for row in lines(data / "math500/test.jsonl")
        ],
        "Qwen samples": [
            (row["answer"], response, label)
            for row in lines(data / "qwen_math_samples/math_cot_100.jsonl")
            for response, label in zip(row["code"], row["score"], strict=True)
        ],
        "GSM8K test solutions, `####` line removed": [
            (gold, working, True) for working, gold in unmarked
        ],
    }


def tally(judge: Judge, pairs: Labelled) -> dict[str, object]:
    verdicts = [judge(gold, response) for gold, response, _ in pairs]
    counts = Counter(verdicts)
    return {
        **{verdict: counts[verdict] for verdict in VERDICTS},
        "against the label": sum(
            (verdict == "correct") != pair[2] for verdict, pair in zip(verdicts, pairs, strict=True)
        ),
    }


def aqua(data: Path, verifier: Verifier) -> list[dict[str, object]]:
    """Verdicts on AQuA's own rationales, and on a box around each option."""
    counts = defaultdict[str, Counter[str]](Counter)
    for row in lines(data / "aqua/dev.json"):
        options = dict(option.split(")", 1) for option in row["options"])
        gold, question = row["correct"], with_options(row["question"], [*options.values()])
        problem = Problem(id="", question=question, answer=gold, source="aqua")
        responses = [("its rationale", row["rationale"])]
        for letter, text in options.items():
            which = "the right option's" if letter == gold else "another option's"
            responses += [(f"{which} letter", rf"\boxed{{{letter}}}")]
            responses += [(f"{which} text", rf"\boxed{{{text}}}")]
            if number := re.fullmatch(
                r"(?:Rs\.?|[a-zA-Z $])*(-?\d[\d,]*(?:\.\d+)?)[ a-zA-Z%./]*", text
            ):
                responses += [(f"{which} number alone", rf"\boxed{{{number[1]}}}")]
        for name, response in responses:
            counts[name][verifier.check(problem, response).verdict] += 1
    return [{"AQuA": name, **{v: counts[name][v] for v in VERDICTS}} for name in sorted(counts)]


def main() -> None:
    data = arguments(__doc__).parse_args().data
    logging.disable()
    with closing(Verifier()) as verifier:
        judges: dict[str, Judge] = {
            "Corrigo": lambda gold, response: verifier.check(gold, response).verdict,
            "math-verify": plain_math_verify,
        }
        solutions, rows, rates = gpt3_solutions(data), [], []
        for name, judge in judges.items():
            judge("x", r"\boxed{2x}")  # Neither side's start-up is timed.
            wall, processor = time.perf_counter(), time.process_time()
            counts = tally(judge, solutions)
            rates.append(len(solutions) / (time.perf_counter() - wall))
            per_cpu = len(solutions) / (time.process_time() - processor)
            speed = {"a second": round(rates[-1]), "a processor second": round(per_cpu)}
            rows.append({"GPT-3 solutions": name, **counts, **speed})
        print_table(rows)
        print(f"Corrigo's rate is {rates[0] / rates[1]:.1f} times math-verify's.\n")

        print_table(
            [
                {"set": title, "verifier": name, **tally(judge, pairs)}
                for title, pairs in labelled_sets(data).items()
                for name, judge in judges.items()
            ]
        )

        print_table(aqua(data, verifier))

        cases = lines(data.parent / "cases/verdicts.jsonl")
        for name, judge in judges.items():
            # math-verify has no memory cap, so it is spared the towers of powers.
            tried = [case for case in cases if name == "Corrigo" or case["kind"] != "explosive"]
            passed = sum(judge(c["gold"], c["response"]) in c["accept"] for c in tried)
            print(f"Known traps, {name}: {passed} of {len(tried)} accepted verdicts")


if __name__ == "__main__":
    main()
