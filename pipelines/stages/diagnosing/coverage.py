"""Say how far the recipe's locators reach: before a build spends tokens, and after it."""

from collections.abc import Collection

from corrigo.pipelines.build import Build
from corrigo.storage import spans, sql
from corrigo.storage.history.manifest import Manifest
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.table import load
from corrigo.storage.stores.store import Store
from corrigo.synth.diagnosis.cascade import locators_for

_SAMPLE = "FROM scope ORDER BY id LIMIT 1000"
_ATTEMPTS = """
SELECT count(*) AS all_of_them, count(*) FILTER (regexp_matches(response, $closes)) AS thinking
FROM (FROM attempts WHERE purpose = 'plain' AND problem_id IN (SELECT id FROM scope) LIMIT 200)
"""

_TRUST = """
SELECT
    count(*) AS wrong,
    count(*) FILTER (trusted) AS trusted,
    count(*) FILTER (NOT trusted) AS guessed,
    count(*) FILTER (attempt_id IS NULL) AS unplaced
FROM attempts LEFT JOIN diagnoses ON attempt_id = id
WHERE verdict = 'wrong' AND purpose IN ('plain', 'injected')
  AND attempts.problem_id NOT IN (FROM dropped)
  -- Findings of corpus format 1 are neither trusted nor guesses.
  AND (attempt_id IS NULL OR trusted IS NOT NULL)
"""


def warn_if_no_locator_fits(build: Build) -> None:
    recipe = build.recipe
    kind = build.verifier.kind
    if recipe.diagnose is None:
        return
    locators = locators_for(recipe.diagnose, kind)
    if any(locator.cost for locator in locators):
        return
    problems = [load(Problem, row) for row in build.draft.rows(_SAMPLE)]
    fitting = sum(kind.of(p) is kind and any(one.fits(p) for one in locators) for p in problems)
    (attempts,) = build.draft.rows(_ATTEMPTS, closes=spans.CLOSES)
    if not locators:
        cause = "do not exist for this kind of task"
    elif kind.by_turn:
        return  # They read what the tools returned, whatever the model thought.
    elif recipe.task.thinking or 2 * attempts["thinking"] > attempts["all_of_them"]:
        cause = "cannot follow a model's thinking"
    elif 2 * fitting < len(problems):
        others = 1 - fitting / len(problems)
        cause = f"cannot follow {others:.0%} of these problems"
    else:
        return
    advice = what_would_locate(recipe.diagnose.locate, has_policy=recipe.policy is not None)
    build.progress.warn(
        f"diagnose: no locator fits these problems. Those that need no model {cause}. "
        f"Few errors will be located, so few will be corrected. {advice}"
    )


def what_would_locate(locators: Collection[str], *, has_policy: bool) -> str:
    """Advice for the errors that have no trusted finding."""
    if "rollout" in locators:
        return (
            "More `diagnose.rollouts` would confirm more, where the policy ever solves the problem."
        )
    needs = "" if has_policy else ", and a `policy` for it to sample"
    return (
        f"Add `rollout` to `diagnose.locate`{needs}. It finds the step after which the policy "
        "stops succeeding."
    )


def trust_in(store: Store, manifest: Manifest) -> str | None:
    """A few sentences on how many of a version's findings are trusted, and on the rest."""
    recipe = manifest.recipe
    if manifest.format == 1 or not recipe.get("diagnose"):
        return None
    with sql.connect(store, manifest.tables, _TRUST) as database:
        (counts,) = database.sql(_TRUST).to_arrow_table().to_pylist()
    if not counts["wrong"]:
        return None
    text = f"Trusted findings: {counts['trusted']:,} of {counts['wrong']:,} wrong attempts."
    if counts["trusted"] == counts["wrong"]:
        return text
    advice = what_would_locate(recipe["diagnose"]["locate"], has_policy=bool(recipe.get("policy")))
    return (
        f"{text} Guesses, which only say where to try again from: {counts['guessed']:,}. "
        f"Not located: {counts['unplaced']:,}. {advice}"
    )
