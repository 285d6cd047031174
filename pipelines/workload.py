"""What the stages other than generation will ask, and roughly how often, from their settings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from corrigo.pipelines.build import Build
from corrigo.pipelines.stages.importing.synthesis import tasks_to_write
from corrigo.synth.corrections.registry import methods_for
from corrigo.synth.diagnosis.cascade import locators_for
from corrigo.synth.diagnosis.locators import rollout

# Imported attempts have no verdict yet in a dry run. Half are taken to be wrong.
_UNTOUCHED = """
WITH waiting AS (FROM scope WHERE id NOT IN (SELECT problem_id FROM ledger WHERE stage = $stage))
SELECT (SELECT count(*) FROM waiting) AS problems,
       count(*) FILTER (verdict = 'wrong') + count(*) FILTER (verdict IS NULL) / 2 AS wrong
FROM attempts WHERE purpose = 'plain' AND problem_id IN (SELECT id FROM waiting)
"""


@dataclass(frozen=True)
class Work:
    role: str
    calls: float
    prompts: Sequence[str] = ()


def later_work(build: Build, new_wrong: float) -> Iterator[tuple[str, Work]]:
    """`new_wrong` is how many wrong attempts generation is expected to add."""
    if tasks := tasks_to_write(build.recipe):
        from corrigo.synth.tasks.workspace.synthesis.teacher import PROMPTS, REPAIRS

        # Every task is taken to need all of its repairs.
        yield "synthesise", Work("teacher", tasks * (len(PROMPTS) + REPAIRS), PROMPTS)
    for stage, work_of in (("diagnose", _diagnose), ("correct", _correct)):
        if getattr(build.recipe, stage):
            (untouched,) = build.draft.rows(_UNTOUCHED, stage=stage)
            work = list(work_of(build, untouched["problems"], untouched["wrong"] + new_wrong))
            for role in ("policy", "teacher"):
                calls = sum(one.calls for one in work if one.role == role)
                prompts = {name for one in work if one.role == role for name in one.prompts}
                if calls and getattr(build.recipe, role):
                    yield stage, Work(role, calls, sorted(prompts))


def templates(build: Build, names: Sequence[str]) -> dict[str, str]:
    """Prompts by title. What depends on the attempt stands as `<name>`."""
    environment = SandboxedEnvironment(
        loader=jinja2.DictLoader(build.prompts.sources("")),
        undefined=_Placeholder,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shown = {}
    for name in names:
        try:
            text = environment.get_template(name).render()
        except (jinja2.TemplateError, TypeError, ValueError):
            text = build.prompts.sources(name)[name]  # It computes with its values.
        shown[f"Template `{name}`"] = text.strip()
    return shown


class _Placeholder(jinja2.ChainableUndefined):
    def __str__(self) -> str:
        return f"<{self._undefined_name}>"

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[jinja2.Undefined]:
        yield self


def _diagnose(build: Build, problems: int, wrong: float) -> Iterator[Work]:
    settings = build.recipe.diagnose
    assert settings is not None
    for one in locators_for(settings, build.verifier.kind):
        yield Work(one.needs or "", wrong * one.calls(settings), one.prompts)
    if settings.calibrate:
        yield Work(
            "policy", min(wrong, settings.calibrate) * 2 * rollout.LOCATOR.calls(settings), ()
        )
    if settings.inject and settings.inject.written:
        yield Work("teacher", problems * settings.inject.written, ["diagnose_inject"])
    if settings.taxonomy:
        yield Work("teacher", 0, ["diagnose_cluster"])


def _correct(build: Build, problems: int, wrong: float) -> Iterator[Work]:
    """Each entry's first method that asks a model is taken to use all of its tries."""
    settings, models = build.recipe.correct, build.recipe.correction_needs_met()
    assert settings is not None
    cases = min(wrong, problems * settings.per_problem) if problems else wrong
    for entry in settings.methods:
        methods, tries = methods_for(entry, models, build.verifier.kind), settings.tries
        for method in methods:
            if role := next((role for role in method.asks if role in models), None):
                yield Work(role, cases * tries, method.asks[role])
                tries = 0
        if any(method.probed for method in methods):
            yield Work("policy", cases * 2 * settings.rollouts)
