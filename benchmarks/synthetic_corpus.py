"""Large inputs for the benchmarks of scale: made-up attempts at generated word problems."""

import json
import random
import re
from collections.abc import Iterator
from pathlib import Path

from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import run_build
from corrigo.synth.tasks.maths.word_problems import word_problems

SAMPLES = 8
_OPENINGS = (
    "Let's work through this one step at a time.",
    "We can find the answer by following what happens in the story.",
    "First, I will write down what the question tells us.",
    "To solve this, take the quantities in the order in which they are given.",
)


def write_attempts(path: Path, attempts: int, first_problem: int = 0) -> None:
    """Write JSONL of about half right solutions, and half with a slip in their last step."""
    with open(path, "w") as file:
        file.writelines(json.dumps(row) + "\n" for row in _rows(attempts, first_problem))


def write_corpus(path: Path, attempts: int) -> None:
    """Build a corpus of so many verified attempts."""
    source = Path(f"{path}.jsonl")
    write_attempts(source, attempts)
    run_build(load_recipe({"attempts": str(source)}), path)
    source.unlink()


def _rows(attempts: int, first_problem: int) -> Iterator[dict[str, object]]:
    generator = random.Random(first_problem)
    for number, problem in enumerate(
        word_problems(attempts // SAMPLES, first_problem), first_problem
    ):
        gold, solution = str(problem["answer"]), str(problem["solution"])
        for _ in range(SAMPLES):
            answer = int(gold) + generator.choice((0, generator.randint(1, 30)))
            body = re.sub(rf"\b{gold}\b(?!.* = )", str(answer), solution)
            yield {
                "question": f"Exercise {number}. {problem['question']}",
                "answer": gold,
                "solution": solution,
                "model": f"model-{number % 3}",
                "response": f"{generator.choice(_OPENINGS)}\n{body}\n\\boxed{{{answer}}}",
            }
