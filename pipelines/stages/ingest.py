"""Import: turn the recipe's files into problems and attempts."""

from collections import Counter
from pathlib import Path
from typing import Any

from corrigo.pipelines.build import Build
from corrigo.pipelines.recipe import Recipe
from corrigo.storage.errors import UserError
from corrigo.storage.ids import digest, problem_id
from corrigo.storage.readers import read_rows
from corrigo.storage.records.accounts import Done
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.problems import Problem


def check(recipe: Recipe) -> None:
    for source in (*(recipe.problems or ()), *(recipe.attempts or ())):
        if source.source and not Path(source.source).exists():
            raise UserError(f"{source.source} does not exist. Check the path.")


def run(build: Build) -> None:
    recipe, draft = build.recipe, build.draft
    problems: dict[str, Problem] = {}
    attempts, seen = [], Counter[str]()
    for source in (*(recipe.problems or ()), *(recipe.attempts or ())):
        if source.source:
            rows = read_rows(source.source)
        else:
            from corrigo.synth.word_problems import word_problems

            rows = enumerate(word_problems(source.count, source.seed), 1)
        name = source.source or "word_problems"
        for line, row in rows:
            question = _first(row, "question", "problem", "input", "prompt")
            question = question or f"{row['Body']} {row['Question']}"
            gold = _first(row, "target", "answer", "Answer", "ground_truth")
            reference = row.get("solution")
            gold = str(gold).removesuffix(".0") if isinstance(gold, float) else str(gold)
            if "####" in gold:
                reference, gold = (part.strip() for part in gold.rsplit("####", 1))
            key = problem_id(question, gold)
            if key not in problems and len(problems) == recipe.limit:
                continue
            problems.setdefault(
                key,
                Problem(
                    id=key,
                    question=question,
                    answer=gold,
                    reference=reference,
                    source=name,
                    line=line,
                ),
            )
            if source in (recipe.attempts or ()):
                steps, model = tuple(row.get("steps", ())), row.get("model", "imported")
                text = row.get("response") or "\n".join(steps)
                same = digest(key, model, text)
                attempts.append(
                    Attempt(
                        id=digest(same, seen[same]),
                        problem_id=key,
                        model=model,
                        sample_index=seen[key],
                        prompt=recipe.task.prompt(question),
                        response=text,
                        steps=steps,
                        source=name,
                        line=line,
                    )
                )
                seen.update((same, key))
    held = {
        row["id"] for row in draft.rows("SELECT id FROM problems UNION ALL SELECT id FROM attempts")
    }
    draft.add(problem for problem in problems.values() if problem.id not in held)
    draft.add(attempt for attempt in attempts if attempt.id not in held)
    draft.remove("ledger", "stage = 'import'")
    draft.add(Done(stage="import", subject_id=key, problem_id=key, basis="") for key in problems)


def _first(row: dict[str, Any], *names: str) -> Any:
    return next((row[name] for name in names if name in row), None)
