"""The problems that a model is evaluated on, and whether training has seen them."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

from corrigo.pipelines.build import start_build
from corrigo.pipelines.embedding import with_progress
from corrigo.pipelines.progress import Progress
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages import ingest
from corrigo.storage.draft import Draft
from corrigo.storage.errors import UserError
from corrigo.storage.history.manifest import Manifest
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.table import load
from corrigo.storage.stores.store import Store
from corrigo.synth.embeddings import Embedder

_VALIDATION = """
SELECT problems.* FROM problems JOIN placements ON problem_id = id
WHERE split = 'validation' AND id NOT IN (FROM dropped)
ORDER BY id LIMIT $limit
"""
_TRAINED = """
SELECT id, question FROM problems WHERE id IN (
    SELECT problem_id FROM sft WHERE split = 'train'
    UNION SELECT problem_id FROM preferences WHERE split = 'train'
    UNION SELECT problem_id FROM rl WHERE split = 'train'
) ORDER BY id
"""
_CHUNK = 20_000


@dataclass(frozen=True)
class ProblemSet:
    name: str
    problems: list[Problem]


def require_judge(recipe: Recipe, work: str, advice: str = "") -> None:
    if recipe.task.kind_class().rewarded:
        raise UserError(
            f"{work} needs a reward for new episodes, and this task has only those that were "
            f"recorded. {advice}".rstrip()
        )


def problem_set(
    recipe: Recipe, store: Store, manifest: Manifest | None, progress: Progress
) -> ProblemSet:
    """The recipe's evaluation problems. A validation split may be empty."""
    require_judge(recipe, "Evaluation")
    settings = recipe.evaluate
    if settings.problems is None:
        rows = Draft(store, manifest).rows(_VALIDATION, limit=settings.limit)
        return ProblemSet("validation", [load(Problem, row) for row in rows])
    # Imported as a build would, so that a problem has the same id here and there, but elsewhere.
    reading = Recipe(problems=settings.problems, limit=settings.limit, task=recipe.task)
    with tempfile.TemporaryDirectory() as folder, start_build(reading, folder, progress) as build:
        ingest.check(reading)
        ingest.run(build)
        rows = build.draft.rows("FROM problems ORDER BY source, line, id")
        problems = [load(Problem, row) for row in rows]
    found = ProblemSet(", ".join(dict.fromkeys(p.source for p in problems)), problems)
    if manifest is not None:
        _warn_of_overlap(recipe, Draft(store, manifest), found, progress)
    return found


def overlapping(
    recipe: Recipe, corpora: Sequence[Draft], tested: ProblemSet, progress: Progress
) -> set[int]:
    """The places in `tested` of the problems that are like one that a corpus trains on."""
    from corrigo.filters.contamination import Evaluation
    from corrigo.filters.settings import ScreenSettings

    trained = {row["id"]: row["question"] for corpus in corpora for row in corpus.rows(_TRAINED)}
    seen = {index for index, problem in enumerate(tested.problems) if problem.id in trained}
    if trained and len(seen) < len(tested.problems):
        encode = with_progress(Embedder(recipe.embeddings, corpora[0].store), progress, "overlap")
        least, questions = (recipe.screen or ScreenSettings()).contamination, [*trained.values()]
        try:
            evaluation = Evaluation([problem.question for problem in tested.problems], encode)
            for start in range(0, len(questions), _CHUNK):
                seen |= evaluation.leaked(questions[start : start + _CHUNK], least)
        except UserError as error:
            progress.warn(f"Overlap with training was checked for exact copies only. {error}")
    return seen


def _warn_of_overlap(recipe: Recipe, corpus: Draft, tested: ProblemSet, progress: Progress) -> None:
    if (seen := overlapping(recipe, [corpus], tested, progress)) and corpus.parent:
        progress.warn(
            f"{len(seen):,} of the {len(tested.problems):,} evaluation problems overlap the "
            f"training data of {corpus.parent.name}, so a model trained on it will score too high. "
            f"One of them: {tested.problems[min(seen)].question[:120]!r}. Name the set in "
            "`screen.decontaminate`, and build again."
        )
