"""Screen: drop duplicates and evaluation questions before any token is spent.

A ruling stands until its basis changes: the settings, the evaluation sets, the problem's gold, or
the problem that it lost to. So an unchanged build reads no question and loads no model.
"""

from collections import Counter
from typing import TYPE_CHECKING

from corrigo.pipelines.build import Build
from corrigo.pipelines.embedding import with_progress
from corrigo.pipelines.recipe import Recipe
from corrigo.storage import sql
from corrigo.storage.errors import UserError
from corrigo.storage.history.manifest import Input
from corrigo.storage.ids import digest
from corrigo.storage.readers import read_questions
from corrigo.storage.readers.locations import Part, find_parts
from corrigo.storage.readers.mending import storable
from corrigo.storage.readers.splits import Wanted
from corrigo.storage.records import TABLES
from corrigo.storage.records.decisions import Decision
from corrigo.synth.embeddings import Embedder

if TYPE_CHECKING:
    import pyarrow as pa

# Raise this when the same settings would rule differently, so that corpora are screened again.
_RULES = 2

_BASES = """
WITH states AS (
    SELECT id, answer, id IN (
        SELECT subject_id FROM decisions WHERE NOT kept AND stage IN ('import', 'overrides')
    ) AS withdrawn
    FROM problems
), rivals AS (
    SELECT subject_id AS id, list((answer, withdrawn) ORDER BY match_id, filter) AS rivals
    FROM decisions JOIN states ON states.id = match_id
    WHERE stage = 'screen' AND filter <> 'family'
    GROUP BY subject_id
)
SELECT
    'screen' AS stage, id AS subject_id, id AS problem_id,
    left(md5(json_array($settings, answer, withdrawn, rivals)), 16) AS basis
FROM states LEFT JOIN rivals USING (id)
WHERE id IN (SELECT problem_id FROM ledger WHERE stage = 'import')
"""
_PENDING = f"SELECT subject_id FROM ({_BASES}) ANTI JOIN ledger USING (stage, subject_id, basis)"
_IS_PENDING = "stage = 'screen' AND subject_id IN (FROM pending)"
# Among problems that are ruled on together, one that was in use stays ahead of the rest.
_CONTENDERS = """
SELECT id, question, answer, md5(spec) AS spec, id IN (FROM pending) AS new
FROM problems
WHERE id NOT IN (
    SELECT subject_id FROM decisions
    WHERE NOT kept AND (stage IN ('import', 'overrides') OR (stage = 'screen' AND NOT ({pending})))
)
ORDER BY new, id IN (FROM dropped), id NOT IN (SELECT id FROM ({before})), source, line, id
"""
_KIN = f"""
SELECT subject_id, match_id FROM decisions WHERE stage = 'screen' AND kept AND NOT ({_IS_PENDING})
"""


def check(recipe: Recipe) -> None:
    for part in _evaluation_parts(recipe):
        if part.files:
            _read(part)


def run(build: Build) -> None:
    recipe, draft = build.recipe, build.draft
    assert recipe.screen is not None
    evaluation: dict[str, str] = {}
    for part in _evaluation_parts(recipe):
        name, questions = storable(part.name), _read(part)
        evaluation |= {f"{name}:{line}": question for line, question in questions}
        build.inputs.append(Input(source=name, sha256=part.sha256() or digest(questions)))
    embedder = Embedder(recipe.embeddings, draft.store)
    settings = digest(
        _RULES,
        recipe.screen.model_dump(mode="json", exclude={"decontaminate"}),
        sorted(set(evaluation.values())),
        embedder.fingerprint if evaluation or recipe.screen.semantic else None,
    )
    pending = draft.arrow(_PENDING, settings=settings)
    if not pending.num_rows:
        return
    decisions = _rule(build, pending, evaluation, embedder)
    for table in ("decisions", "ledger"):
        draft.remove(table, _IS_PENDING, pending=pending)
    draft.add(decisions)
    done = f"FROM ({_BASES}) WHERE {_IS_PENDING}"
    draft.insert("ledger", done, settings=settings, pending=pending)
    _report(build, decisions, pending.num_rows)


def _evaluation_parts(recipe: Recipe) -> list[Part]:
    assert recipe.screen is not None
    try:
        wanted = Wanted(usual="test")
        return [part for where in recipe.screen.decontaminate for part in find_parts(where, wanted)]
    except UserError as error:
        raise UserError(f"screen.decontaminate: {error}") from None


def _read(part: Part) -> list[tuple[int, str]]:
    try:
        if questions := list(read_questions(part.name)):
            return questions
    except UserError as error:
        raise UserError(f"screen.decontaminate: {error}") from None
    raise UserError(f"screen.decontaminate: {part.name} holds no questions. Name another file.")


def _rule(
    build: Build, pending: "pa.Table", evaluation: dict[str, str], embedder: Embedder
) -> list[Decision]:
    from corrigo.filters.duplicates import Entry
    from corrigo.filters.languages import Reader
    from corrigo.filters.screening import Screen

    draft = build.draft
    assert build.recipe.screen is not None
    shards = draft.parent.tables.get("problems", ()) if draft.parent else ()
    before = sql.scan(draft.store, TABLES["problems"], shards)
    held, new = list[Entry](), list[Entry]()
    for row in draft.rows(_CONTENDERS.format(pending=_IS_PENDING, before=before), pending=pending):
        (new if row["new"] else held).append(
            Entry(row["id"], row["question"], row["answer"], row["spec"])
        )
    kin = [(row["subject_id"], row["match_id"]) for row in draft.rows(_KIN, pending=pending)]

    screen = Screen(
        settings=build.recipe.screen,
        evaluation=evaluation,
        encode=with_progress(embedder, build.progress, "screen"),
        same_gold=lambda one, other: one == other or bool(build.verifier.equal(one, other)),
    )
    if evaluation or screen.settings.semantic:
        reader = Reader(screen.encode)
        questions = {*evaluation.values(), *(entry.question for entry in new)}
        if unread := sorted(question for question in questions if not reader.reads(question)):
            build.progress.warn(
                f"The embedding model does not know the language of {len(unread):,} of "
                f"{len(questions):,} questions, such as {unread[0][:60]!r}. Those are screened by "
                "their words and numbers alone, so a free rephrasing can be missed. To compare "
                "their meaning too, name a multilingual model in `embeddings.model`."
            )
    return screen.rule(held, new, kin)


def _report(build: Build, decisions: list[Decision], screened: int) -> None:
    drops = Counter(decision.filter for decision in decisions if not decision.kept)
    if drops:
        counts = ", ".join(f"{count:,} {name}" for name, count in drops.most_common())
        build.progress.note(f"screen: dropped {drops.total():,} of {screened:,} ({counts})")
    if conflicts := sum(decision.filter == "conflicting_gold" for decision in decisions):
        build.progress.warn(
            f"Questions that stand twice with different golds: {conflicts:,}. Both are kept. List "
            "them with `FROM decisions WHERE filter = 'conflicting_gold'`, and mend them with "
            "`overrides:`."
        )
    if not build.draft.value("SELECT count(*) FROM scope"):
        build.progress.warn(
            "Screening dropped every problem that the recipe names. See `reason` in `decisions`."
        )
