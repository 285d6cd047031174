"""What the stages after generation will ask, and roughly how often, from their settings."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from corrigo.pipelines.build import Build
from corrigo.pipelines.recipe import Recipe
from corrigo.synth.prompts import NOT_A_PROMPT

# Bisection over a solution of about eight steps.
_PREFIXES_TRIED = 3
# These can do without a teacher, and use one if there is one.
_TAUGHT = {"fix_and_continue", "fresh_restart"}
# This can do without the policy too.
_CONTINUED = {"fix_and_continue": "policy"}
# The policy may have to test what these write, by `rollouts` continuations and a control.
_PROBED = {"step_patch", "self_intervention", "self_explanation"}

# Imported attempts have no verdict yet in a dry run. Half are taken to be wrong.
_UNTOUCHED = """
WITH waiting AS (FROM scope WHERE id NOT IN (SELECT problem_id FROM ledger WHERE stage = $stage))
SELECT (SELECT count(*) FROM waiting) AS problems,
       count(*) FILTER (verdict = 'wrong') + count(*) FILTER (verdict IS NULL) / 2 AS wrong
FROM attempts WHERE purpose = 'plain' AND problem_id IN (SELECT id FROM waiting)
"""


@dataclass(frozen=True)
class Work:
    stage: str
    role: str
    calls: float


def later_work(build: Build, new_wrong: float) -> Iterator[Work]:
    """`new_wrong` is how many wrong attempts generation is expected to add."""
    recipe = build.recipe
    for stage, calls_for in (("diagnose", _diagnose), ("correct", _correct)):
        if getattr(recipe, stage) is None:
            continue
        (untouched,) = build.draft.rows(_UNTOUCHED, stage=stage)
        calls = calls_for(recipe, untouched["problems"], untouched["wrong"] + new_wrong)
        yield from (
            Work(stage, role, n) for role, n in calls.items() if n and getattr(recipe, role)
        )


def templates(build: Build, stage: str) -> dict[str, str]:
    """A stage's prompts by title. What depends on the attempt stands as `<name>`."""
    environment = SandboxedEnvironment(
        loader=jinja2.DictLoader(build.prompts.sources("")),
        undefined=_Placeholder,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shown, unused = {}, _unused_templates(build.recipe)
    for name, source in sorted(build.prompts.sources(f"{stage}_").items()):
        if source.startswith(NOT_A_PROMPT) or name in unused:
            continue
        try:
            text = environment.get_template(name).render()
        except (jinja2.TemplateError, TypeError, ValueError):
            text = source  # It computes with its values.
        shown[f"Template `{name}`"] = text.strip()
    return shown


def _unused_templates(recipe: Recipe) -> set[str]:
    from corrigo.synth.corrections.registry import methods_for

    entries = recipe.correct.methods if recipe.correct else ()
    needs_met = recipe.correction_needs_met()
    methods = {method.name for entry in entries for method in methods_for(entry, needs_met)}
    teacher, diagnose = recipe.teacher, recipe.diagnose
    used = {
        "correct_explain": "self_explanation" in methods,
        "correct_intervene": "self_intervention" in methods,
        "correct_reflect": "reflect_retry" in methods,
        "correct_retry": "reflect_retry" in methods,
        "correct_tool_retry": "retry_call" in methods,
        "correct_repair": teacher and methods & {"fix_and_continue", "teacher_repair"},
        "correct_restart": teacher and "fresh_restart" in methods,
        "correct_smooth": teacher and methods & _TAUGHT,
        "diagnose_judge": diagnose and "judge" in diagnose.locate,
        "diagnose_inject": diagnose and diagnose.inject and diagnose.inject.written,
        "diagnose_cluster": teacher and diagnose and diagnose.taxonomy,
    }
    return {name for name, use in used.items() if not use}


class _Placeholder(jinja2.ChainableUndefined):
    def __str__(self) -> str:
        return f"<{self._undefined_name}>"

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[jinja2.Undefined]:
        yield self


def _diagnose(recipe: Recipe, problems: int, wrong: float) -> dict[str, float]:
    settings = recipe.diagnose
    assert settings is not None
    judged = wrong * settings.votes * ("judge" in settings.locate)
    return {
        "policy": wrong * settings.rollouts * _PREFIXES_TRIED * ("rollout" in settings.locate),
        "teacher": judged + (problems * settings.inject.written if settings.inject else 0),
    }


def _correct(recipe: Recipe, problems: int, wrong: float) -> dict[str, float]:
    """Each entry's first method that asks a model is taken to use all of its tries."""
    from corrigo.synth.corrections.registry import methods_for

    settings = recipe.correct
    assert settings is not None
    calls: Counter[str] = Counter()
    for entry in settings.methods:
        methods = methods_for(entry, recipe.correction_needs_met())
        taught = recipe.teacher and any(method.name in _TAUGHT for method in methods)
        roles = (method.needs or _CONTINUED.get(method.name) for method in methods)
        role = next(filter(None, roles), None)
        if role or taught:
            calls["teacher" if taught or role == "teacher" else "policy"] += settings.tries
        if any(method.name in _PROBED for method in methods):
            calls["policy"] += 2 * settings.rollouts
    cases = min(wrong, problems * settings.per_problem) if problems else wrong
    return {role: cases * count for role, count in calls.items()}
