"""Correct: turn each problem's wrong attempts into training examples."""

import asyncio
from itertools import chain

from corrigo.pipelines.build import Build
from corrigo.pipelines.derive import Derivation, derive
from corrigo.pipelines.recipe import Recipe
from corrigo.storage.draft import Row
from corrigo.storage.errors import UserError
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.corrections import Family
from corrigo.storage.records.diagnoses import Diagnosis
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.table import load
from corrigo.synth.corrections.case import open_case
from corrigo.synth.corrections.correcting import correct, without_duplicates
from corrigo.synth.corrections.method import Method
from corrigo.synth.corrections.methods.finish_thought import finish_thought
from corrigo.synth.corrections.registry import methods_for
from corrigo.synth.generation import GenerateSettings
from corrigo.synth.kit import Kit
from corrigo.synth.notes import guiding
from corrigo.synth.plugins import function_version
from corrigo.synth.tasks.kind import TaskKind
from corrigo.synth.tools.sandbox.bubblewrap import obstacle
from corrigo.synth.verifier.verifier import open_kind

# Raise it when a change to the methods or gates should redo the rows that corpora already hold.
_REVISION = 4
_SIBLINGS = 4
_OURS = f"CASE WHEN method <> '{guiding.METHOD}' THEN problem_id END"

# Decisions of the later stages are left out: they are about what this stage made last time.
_PROBLEMS_WITH_CASES = """
WITH withdrawn AS (
    SELECT subject_id FROM decisions
    WHERE NOT kept AND stage NOT IN ('correct', 'guide', 'reformulate', 'select')
),
usable AS (
    SELECT * FROM attempts
    WHERE variant_id IS NULL AND purpose IN ('plain', 'injected') AND id NOT IN (FROM withdrawn)
),
offered AS (
    SELECT *, [{takes}] AS taken
    FROM (
        SELECT attempt, CASE WHEN diagnosis.attempt_id IS NOT NULL THEN diagnosis END AS diagnosis
        FROM usable AS attempt LEFT JOIN diagnoses AS diagnosis ON diagnosis.attempt_id = attempt.id
    )
    WHERE list_bool_or(taken) AND NOT (
        -- Selection drops a retry from a guess wherever there is a right sample.
        $samples_first AND diagnosis.trusted IS false AND attempt.turns IS NULL
        AND attempt.problem_id IN (
            SELECT problem_id FROM usable WHERE verdict = 'correct' AND purpose = 'plain'
        )
    )
    QUALIFY attempt.id = min(attempt.id) OVER (PARTITION BY attempt.problem_id, attempt.response)
),
cases AS (
    SELECT attempt.problem_id, list(chosen ORDER BY attempt.id) AS cases
    FROM (
        FROM offered
        QUALIFY $per_problem >= row_number() OVER (
            PARTITION BY attempt.problem_id, attempt.purpose, taken
            ORDER BY
                (attempt.model, attempt.revision) IS DISTINCT FROM ($model::TEXT, $revision::TEXT),
                diagnosis.confidence DESC, diagnosis.first_error_step DESC, attempt.id
        )
    ) AS chosen
    GROUP BY ALL
),
siblings AS (
    SELECT
        problem_id,
        min_by(sibling, (NOT contains(response, '='), length(response), id), $siblings) AS siblings
    FROM usable AS sibling WHERE verdict = 'correct' GROUP BY problem_id
)
SELECT id AS subject_id, id AS problem_id, problem, cases, coalesce(siblings, []) AS siblings
FROM scope AS problem
JOIN cases ON cases.problem_id = problem.id
LEFT JOIN siblings ON siblings.problem_id = problem.id
WHERE id NOT IN (FROM withdrawn)
"""
_INPUTS = """
problem.answer, problem.reference, [s.id FOR s IN siblings],
[{'id': c.attempt.id, 'text': md5(c.attempt.response), 'diagnosis': c.diagnosis, 'taken': c.taken}
 FOR c IN cases]
"""


def check(recipe: Recipe) -> None:
    assert recipe.correct is not None
    for entry, methods in zip(
        recipe.correct.methods, _entries(recipe, open_kind(recipe.task)), strict=True
    ):
        # Of a family's methods, those for failed calls need no diagnosis, but may find no work.
        may_have_calls = recipe.task.tools is not None or recipe.attempts is not None
        useful = (m for m in methods if recipe.task.thinking or m is not finish_thought)
        cuts = [m.needs_diagnosis for m in useful if may_have_calls or not m.needs_failed_call]
        if recipe.diagnose is None and cuts and all(cuts):
            raise UserError(
                f"correct.methods: `{entry}` cuts an attempt at its first wrong step, which the "
                "diagnose stage finds. Add `diagnose: {}` to the recipe."
            )


def run(build: Build) -> None:
    recipe, entries = build.recipe, _entries(build.recipe, build.verifier.kind)
    assert recipe.correct is not None
    for entry, methods in zip(recipe.correct.methods, entries, strict=True):
        if not methods:
            build.progress.warn(f"correct: no method of `{entry}` can run without a `policy`.")
        elif any(m.needs_failed_call for m in methods) and (
            len(methods) == 1 or recipe.diagnose is None
        ):
            _warn_if_no_traces(build, entry)
    takes = ", ".join(f"coalesce({condition}, false)" for condition in _intakes(entries))
    policy = build.models.identities.get("policy")
    derive(
        build,
        Derivation(
            stage="correct",
            subjects=_PROBLEMS_WITH_CASES.replace("{takes}", takes or "false"),
            parameters={
                "per_problem": recipe.correct.per_problem,
                "siblings": _SIBLINGS,
                "samples_first": bool(
                    recipe.select and recipe.select.per_problem and recipe.render() == "path"
                ),
                "model": recipe.policy and recipe.policy.model,
                "revision": policy and policy.revision,
            },
            work=_correct,
            settings=_basis(build, entries),
            inputs=_INPUTS,
            in_parts=True,
            owns={
                "corrections": _OURS,
                "rejections": _OURS,
                "decisions": "CASE WHEN stage = 'correct' THEN problem_id END",
            },
        ),
    )
    build.record_rendering()


def _warn_if_no_traces(build: Build, entry: str) -> None:
    if not build.draft.value("SELECT count(turns) FROM attempts"):
        others = " For plain text it needs `diagnose` and a `policy`." * (entry in set(Family))
        build.progress.warn(f"correct: no attempt used a tool, so `{entry}` has no work.{others}")


def _entries(recipe: Recipe, kind: TaskKind) -> list[tuple[Method, ...]]:
    assert recipe.correct is not None
    return [
        methods_for(entry, recipe.correction_needs_met(), kind) for entry in recipe.correct.methods
    ]


def _intakes(entries: list[tuple[Method, ...]]) -> list[str]:
    return list(dict.fromkeys(method.takes for methods in entries for method in methods))


def _basis(build: Build, entries: list[tuple[Method, ...]]) -> object:
    recipe = build.recipe
    assert recipe.correct is not None
    return [
        _REVISION,
        recipe.correct.model_dump(mode="json", exclude={"per_problem"}),
        [[function_version(m.name) if ":" in m.name else m.name for m in e] for e in entries],
        (recipe.generate or GenerateSettings()).model_dump(mode="json", exclude={"samples"}),
        [build.models.fingerprint(role) for role in ("policy", "teacher")],
        [recipe.task.thinking, build.verifier.name],
        build.prompts.sources("correct_"),
        *recipe.task.kind_basis(),
        *([recipe.task.tools.identity(), obstacle() is None] if recipe.task.tools else []),
    ]


async def _correct(kit: Kit, recipe: Recipe, row: Row) -> list[object]:
    assert recipe.correct is not None
    entries = _entries(recipe, kit.kind)
    problem = load(Problem, row["problem"])
    siblings = tuple(load(Attempt, sibling) for sibling in row["siblings"])
    work = []
    for offered in row["cases"]:
        case = open_case(
            kit.kind,
            problem=problem,
            attempt=load(Attempt, offered["attempt"]),
            diagnosis=offered["diagnosis"] and load(Diagnosis, offered["diagnosis"]),
            siblings=siblings,
            settings=recipe.correct,
        )
        taken = dict(zip(_intakes(entries), offered["taken"], strict=True))
        work.append(correct(kit, case, [[m for m in e if taken[m.takes]] for e in entries]))
    return list(without_duplicates(chain.from_iterable(await asyncio.gather(*work))))
