"""Select: choose, afresh over the whole corpus, what is trained on."""

import copy
from functools import partial
from pathlib import Path

import polars as pl

from corrigo.filters.difficulty import rank_samplers, rate_problems
from corrigo.filters.selection import conditions, select
from corrigo.filters.settings import DEFAULT_HESITATIONS, SelectSettings
from corrigo.pipelines.build import Build
from corrigo.pipelines.embedding import with_progress
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages.surprise import surprise
from corrigo.storage.draft import Draft
from corrigo.storage.errors import UserError
from corrigo.storage.stores.store import open_store
from corrigo.synth.embeddings import Embedder
from corrigo.synth.generation import sampling_key

_OURS = "stage = 'select'"


def check(recipe: Recipe) -> None:
    """Try the user's conditions on an empty corpus, which reads and writes no file."""
    assert recipe.select is not None
    if recipe.select.max_surprise and recipe.policy is None:
        raise UserError("`select.max_surprise` needs a `policy` to score the rows.")
    for condition in filter(None, conditions(recipe.select)):
        empty, usual = Draft(open_store(Path.cwd()), None), SelectSettings()
        samplers = rank_samplers(empty, usual, None, None)
        condition.refused(empty, rate_problems(empty, usual, samplers))


def run(build: Build) -> None:
    recipe, draft = build.recipe, build.draft
    assert recipe.select is not None
    build.record_rendering()
    settings = recipe.select
    if recipe.task.thinking and settings.max_hesitations == DEFAULT_HESITATIONS:
        settings = settings.model_copy(update={"max_hesitations": None})
    # The views of this copy show every candidate, and the draft's own shards stay as they are.
    corpus = copy.copy(draft)
    corpus.shards = {name: shards for name, shards in draft.shards.items() if name != "placements"}
    corpus.remove("decisions", _OURS)
    selection = select(
        corpus,
        settings,
        _samplers(build, corpus, settings),
        draft.frame("SELECT problem_id, family_id FROM placements"),
        with_progress(Embedder(recipe.embeddings, draft.store), build.progress, "select"),
        build.verifier.kind,
        recipe.correct.methods if recipe.correct else (),
        partial(surprise, build, corpus),
    )
    draft.replace("placements", "true", "FROM chosen", chosen=selection.placements)
    draft.replace("sample_pairs", "true", "FROM paired", paired=selection.pairs)
    rulings = "SELECT *, 'select' AS stage FROM rulings"
    draft.replace("decisions", _OURS, rulings, rulings=selection.decisions)
    for warning in selection.warnings:
        build.progress.warn(warning)


def _samplers(build: Build, corpus: Draft, settings: SelectSettings) -> pl.DataFrame:
    recipe, model, sampling = build.recipe, None, None
    if recipe.policy:
        model = recipe.policy.model
    if recipe.generate:
        identity = build.models.identities["policy"]
        sampling = sampling_key(identity, recipe.task, recipe.generate.sampling())
    samplers = rank_samplers(corpus, settings, model, sampling)
    if samplers.height > 1:
        first = samplers.row(0, named=True)
        which = ", ".join(f"{key} {first[key]}" for key in ("revision", "sampling") if first[key])
        build.progress.note(
            f"select: pass rates are those of {first['model']}{f' ({which})' * bool(which)}, "
            "wherever it has tried the problem"
        )
    return samplers
