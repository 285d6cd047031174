"""Build an arm from nothing, through the corpus's journal, and count what it needs.

A call that the journal has is free, but it counts: an arm is charged what it would cost alone.
"""

import math
from dataclasses import dataclass, replace

from corrigo.pipelines.build import Build
from corrigo.pipelines.comparison.arms import Arm
from corrigo.pipelines.derive import derive
from corrigo.pipelines.progress import Progress
from corrigo.pipelines.run import checked_build, planned_stages
from corrigo.pipelines.stages import generate
from corrigo.pipelines.stages.commit import totals
from corrigo.pipelines.stages.overrides import apply_to_samples
from corrigo.storage.errors import CorrigoError
from corrigo.storage.history import versions
from corrigo.storage.history.commit import commit, differs_from
from corrigo.storage.history.manifest import Manifest
from corrigo.synth.generation import GenerateSettings

_BEFORE_MORE_SAMPLES = ("ingest", "overrides", "verify", "screen", "generate")
_FIRST_HELPING = 8


@dataclass(frozen=True)
class Built:
    manifest: Manifest
    generated_tokens: int
    """By the policy and the teacher together."""
    cost: float | None


def build_arm(arm: Arm, corpus: str, progress: Progress, tokens: int = 0) -> Built:
    """With `tokens`, the policy is sampled further until the arm has generated so many."""
    stages = planned_stages(arm.recipe)
    with checked_build(arm.recipe, corpus, progress, empty=True) as build:
        build.models.needed = {role: {} for role in build.models.identities}
        for stage in (stage for stage in stages if stage.name in _BEFORE_MORE_SAMPLES):
            stage.run(build)
        _sample_up_to(build, tokens)
        for stage in (stage for stage in stages if stage.name not in _BEFORE_MORE_SAMPLES):
            stage.run(build)
        _require_whole(build, arm)
        return Built(_twin(build) or _commit(build, arm), _generated(build), _cost(build))


def _sample_up_to(build: Build, tokens: int) -> None:
    """Every problem gets one more sample before any gets two, in an order that favours none."""
    usual = build.recipe.generate
    samples = usual.samples + 1 if usual else 1
    while (spent := _generated(build)) < tokens and not _fault(build):
        replies = len(build.models.needed["policy"])
        # Stopping a little short each time keeps the last helping, and so the excess, small.
        wanted = math.ceil(0.9 * (tokens - spent) * replies / spent) if spent else _FIRST_HELPING
        settings = (usual or GenerateSettings()).model_copy(update={"samples": samples})
        work = generate.next_round(build, settings)
        some = f"FROM ({work.subjects}) ORDER BY problem_id LIMIT {wanted}"
        if (
            left := build.draft.value(f"SELECT count(*) FROM ({some})", **work.parameters)
        ) < wanted:
            samples += 1
        derive(build, replace(work, subjects=some))
        if _generated(build) == spent and (left or not replies):
            raise CorrigoError("`plain` cannot spend its budget: sampling generates no tokens.")
    if tokens:
        apply_to_samples(build)


def _generated(build: Build) -> int:
    return sum(reply for calls in build.models.needed.values() for _, reply in calls.values())


def _cost(build: Build) -> float | None:
    costs = [
        getattr(build.recipe, role).cost(*map(sum, zip(*calls.values(), strict=True)))
        for role, calls in build.models.needed.items()
        if calls
    ]
    return None if None in costs or not costs else float(sum(costs))


def _fault(build: Build) -> str | None:
    return build.stopped or build.draft.value("SELECT mode(cause) FROM failures")


def _require_whole(build: Build, arm: Arm) -> None:
    if fault := _fault(build):
        raise CorrigoError(
            f"The arm `{arm.name}` is not whole, so it cannot be compared fairly: {fault}\n"
            "The same command goes on from here."
        )


def _twin(build: Build) -> Manifest | None:
    """A version with the very same rows and task, so that a second run adds none."""
    store, task = build.draft.store, build.recipe.task.model_dump(mode="json")
    numbers = reversed(versions.version_numbers(store))
    held = (versions.read_version(store, number) for number in numbers)
    alike = (m for m in held if m.passed and m.recipe.get("task") == task)
    return next((m for m in alike if not differs_from(build.draft, m)), None)


def _commit(build: Build, arm: Arm) -> Manifest:
    build.draft.add(rows := list(build.models.usage(build.draft.id)))
    return commit(
        build.draft,
        recipe=arm.recipe.model_dump(mode="json", by_alias=True),
        inputs=build.inputs,
        models=build.models.revisions(),
        usage=totals(rows),
        arm=arm.name,
    )
