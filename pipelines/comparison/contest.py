"""Run a comparison: build each arm, choose on validation, then test once."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import Any

from corrigo.pipelines.comparison import problems
from corrigo.pipelines.comparison.arms import Arm, Tuning, arms_of, seeded, with_defaults
from corrigo.pipelines.comparison.building import Built, build_arm
from corrigo.pipelines.comparison.results import pooled, result_of
from corrigo.pipelines.comparison.settings import BASE, DEFAULT, PLAIN
from corrigo.pipelines.progress import Progress
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages.commit import Outcome
from corrigo.pipelines.training.checkpoints import starting_model
from corrigo.pipelines.training.evaluation import Evaluator, now
from corrigo.pipelines.training.problem_sets import ProblemSet, require_judge
from corrigo.pipelines.training.sequence import Step, directly
from corrigo.pipelines.training.stages import Trainer, check_training
from corrigo.storage.draft import Draft
from corrigo.storage.errors import UserError
from corrigo.storage.ids import digest
from corrigo.storage.records.table import Json
from corrigo.storage.records.training import Run
from corrigo.storage.runs import find_run, read_run, run_files, save_run
from corrigo.storage.secrets import without_secrets
from corrigo.storage.stores.store import Store, open_store
from corrigo.synth.engines.choice import EngineSettings
from corrigo.synth.generation import GenerateSettings

VALIDATION, TEST = "validation", "test"


@dataclass(frozen=True)
class Entry:
    """One model of an arm, and how it did."""

    tuning: Tuning | None
    training: Sequence[Run]
    evaluation: Run

    @property
    def accuracy(self) -> float:
        return float(json.loads(self.evaluation.metrics)["pass@1"])


def checked_arms(recipe: Recipe, store: Store) -> list[Arm]:
    """Refuse what could never run, before any time is spent."""
    if recipe.policy is None:
        raise UserError("`compare` needs a `policy`, since the arm `plain` samples it.")
    require_judge(recipe, "`compare`")
    arms = arms_of(recipe)
    for tuning in (tuning for arm in arms for tuning in arm.tunings):
        check_training(tuning.recipe, store)
    starting_model(recipe, None)
    return arms


def has_choices(arms: Sequence[Arm]) -> bool:
    return any(len(arm.tunings) > 1 or arm.name not in (PLAIN, DEFAULT) for arm in arms)


def compare(
    recipe: Recipe,
    corpus: str,
    progress: Progress,
    build: Callable[[Recipe], Outcome],
    step: Step = directly,
    *,
    testing: bool = True,
) -> list[Run]:
    """Each arm's result on validation, if anything is chosen there, and then on the test."""
    recipe, store = with_defaults(recipe), open_store(corpus)
    arms = checked_arms(recipe, store)
    named = problems.named_problems(recipe, store, progress)
    # The recipe's own build may run on a cluster. It fills the journal, and becomes `latest`.
    build(recipe)
    built = _build_all(arms, corpus, progress, step)

    choosing = has_choices(arms) or not testing
    split = problems.validation_split(recipe, store, built[DEFAULT].manifest, progress)
    validation, test = problems.with_split(named, split, choosing)
    corpora = [Draft(store, each.manifest) for each in built.values()]
    if choosing:
        validation = problems.unseen(recipe, corpora, validation, VALIDATION, progress)
    if testing:
        test = problems.unseen(recipe, corpora, test, TEST, progress)

    contest = _Contest(recipe, corpus, progress, step, built, (validation, test))
    chosen = {arm.name: arm.tunings[0] for arm in arms}
    if choosing:
        chosen = contest.choose(arms, validation)
    if testing:
        contest.test(chosen, test)
    return contest.results


def _build_all(
    arms: Sequence[Arm], corpus: str, progress: Progress, step: Step
) -> dict[str, Built]:
    """Arms that differ only in their training share a build."""
    built: dict[str, Built] = {}
    by_recipe: dict[str, Built] = {}
    for arm in arms:
        budget = max(b.generated_tokens for b in built.values()) if arm.name == PLAIN else 0
        key = digest(arm.recipe.model_dump(mode="json", exclude={"train"}), budget)
        if key not in by_recipe:
            progress.note(f"compare: building `{arm.name}`")
            work = partial(build_arm, arm, corpus, progress, budget)
            by_recipe[key] = step(f"arm-{arm.name}", work)
        built[arm.name] = by_recipe[key]
    return built


@dataclass
class _Contest:
    recipe: Recipe
    corpus: str
    progress: Progress
    step: Step
    built: Mapping[str, Built]
    held_out: Sequence[ProblemSet]
    results: list[Run] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.store = open_store(self.corpus)
        self.start = starting_model(self.recipe, self.built[DEFAULT].manifest)
        self.id = digest(
            self.recipe.model_dump(mode="json"),
            [built.manifest.build for built in self.built.values()],
            [[(p.id, p.answer) for p in held.problems] for held in self.held_out],
        )

    def choose(self, arms: Sequence[Arm], validation: ProblemSet) -> dict[str, Tuning]:
        """The best tuning of `default`, of `plain`, and of the best of the recipe's own arms."""
        best = {BASE: self._enter(BASE, None, 0, validation, VALIDATION)}
        for arm in arms:
            tried = [self._enter(arm.name, t, 0, validation, VALIDATION) for t in arm.tunings]
            best[arm.name] = max(tried, key=lambda entry: entry.accuracy)
        self._record({name: [entry] for name, entry in best.items()}, VALIDATION)
        own = sorted(self.recipe.compare.arms, key=lambda name: -best[name].accuracy)
        return {name: t for name in (DEFAULT, *own[:1], PLAIN) if (t := best[name].tuning)}

    def test(self, chosen: Mapping[str, Tuning], test: ProblemSet) -> None:
        self._warn_if_spent(test)
        settings = self.recipe.compare
        parts = min(settings.seeds, len(test.problems)) if settings.split_test else 1
        entries = {BASE: [self._enter(BASE, None, 0, test, TEST)]}
        for name, tuning in chosen.items():
            entries[name] = [
                self._enter(name, tuning, seed, problems.share(test, seed % parts, parts), TEST)
                for seed in range(settings.seeds)
            ]
        self._record(entries, TEST)

    def _enter(
        self, arm: str, tuning: Tuning | None, seed: int, held: ProblemSet, split: str
    ) -> Entry:
        self.progress.note(f"compare: `{arm}`{f', seed {seed},' * bool(tuning)} for {split}")
        training, model = self._train(arm, tuning, seed) if tuning else ([], self.start)
        evaluator = Evaluator(
            recipe=self._decoding(),
            corpus=self.corpus,
            version=self.built[arm].manifest.name if tuning else None,
            tested=held,
            progress=self.progress,
        )
        labels: dict[str, Any] = {"comparison": self.id, "arm": arm, "seed": seed, "split": split}
        labels |= {"after": training[-1].stage if training else BASE}
        labels |= {"checkpoint": training[-1].checkpoint if training else None}
        evaluation = self.step("evaluate", partial(evaluator.evaluate, model, **labels))
        return Entry(tuning, training, evaluation)

    def _train(self, arm: str, tuning: Tuning, seed: int) -> tuple[list[Run], EngineSettings]:
        recipe, manifest = seeded(tuning.recipe, seed), self.built[arm].manifest
        trainer = Trainer(
            recipe=recipe, store=self.store, manifest=manifest, progress=self.progress
        )
        assert recipe.train is not None
        runs, model = [], self.start
        with trainer.scratch() as scratch:
            try:
                prepared = [trainer.prepare(name, model, scratch) for name in recipe.train.stages()]
            except UserError as error:
                raise UserError(f"The arm `{arm}`: {error}") from None
            for rows in prepared:
                fit = partial(trainer.fit, rows, model, arm=arm, seed=seed)
                run, model = self.step(rows.stage, fit)
                runs.append(run)
        return runs, model

    def _decoding(self) -> Recipe:
        recipe, temperature = self.recipe, self.recipe.compare.temperature
        generate = recipe.generate or GenerateSettings()
        counts = {"samples": recipe.evaluate.samples if temperature else 1, "branching": 0}
        return recipe.model_copy(
            update={
                "generate": generate.model_copy(update={"temperature": temperature}),
                "evaluate": recipe.evaluate.model_copy(update=counts),
            }
        )

    def _record(self, entries: Mapping[str, Sequence[Entry]], split: str) -> None:
        evaluations = {arm: [entry.evaluation for entry in each] for arm, each in entries.items()}
        for arm in dict.fromkeys((BASE, PLAIN, *entries)):
            first, result = entries[arm][0], result_of(arm, evaluations)
            if built := self.built.get(arm):
                trained = (_trained_tokens(entry) for entry in entries[arm])
                result |= {"generated_tokens": built.generated_tokens, "cost": built.cost}
                result |= {"trained_tokens": round(fmean(trained))}
            changes = {**self.recipe.compare.arms.get(arm, {})}
            changes |= first.tuning.values if first.tuning else {}
            run_id = digest("compare", self.id, split, arm, [run.id for run in evaluations[arm]])
            run = find_run(self.store, run_id) or Run(
                id=run_id,
                stage="compare",
                version=first.evaluation.version,
                model=self.start.model,
                checkpoint=first.evaluation.checkpoint,
                metrics=Json(json.dumps(result)),
                problems=first.evaluation.problems,
                scores=pooled(evaluations[arm]),
                settings=Json(json.dumps(without_secrets(changes))),
                comparison=self.id,
                arm=arm,
                split=split,
                finished=now(),
                seconds=sum(r.seconds for e in entries[arm] for r in (*e.training, e.evaluation)),
            )
            save_run(self.store, run)
            self.results.append(run)

    def _warn_if_spent(self, test: ProblemSet) -> None:
        ids = {problem.id for problem in test.problems}
        earlier = {
            run.comparison
            for run in (read_run(self.store, file.path) for file in run_files(self.store))
            if run.comparison and any(score.problem_id in ids for score in run.scores or ())
        }
        if earlier - {self.id}:
            self.progress.warn(
                "An earlier comparison used some of these test problems. If its result shaped this "
                "recipe, the test now flatters it. Name others in `evaluate.problems`, and use "
                "--no-test until the recipe is settled."
            )


def _trained_tokens(entry: Entry) -> int:
    return sum(json.loads(run.metrics).get("tokens", 0) for run in entry.training)
