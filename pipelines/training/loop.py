"""The closed loop: build, train, evaluate, and build again with what was learned.

A round is over once its evaluation is in `runs`. That row is all the state there is, so a loop that
is run again passes over its finished rounds.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from corrigo.pipelines.progress import Progress
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages.commit import Outcome
from corrigo.pipelines.stages.note_bank import open_bank
from corrigo.pipelines.training.checkpoints import engine_for, starting_model
from corrigo.pipelines.training.evaluation import Evaluator
from corrigo.pipelines.training.problem_sets import ProblemSet, problem_set
from corrigo.pipelines.training.rounds import budget_left, loop_id, recipe_for_round
from corrigo.pipelines.training.sequence import NOTHING_TO_EVALUATE, Step, directly
from corrigo.pipelines.training.stages import Trainer, check_training
from corrigo.storage.draft import Draft
from corrigo.storage.errors import UserError
from corrigo.storage.history.manifest import Manifest
from corrigo.storage.records.table import Json
from corrigo.storage.records.training import Run
from corrigo.storage.runs import find_run, save_run
from corrigo.storage.stores.store import open_store
from corrigo.synth.engines.choice import EngineSettings
from corrigo.synth.notes.guiding import guided_prompt
from corrigo.synth.prompts import Prompts


@dataclass(frozen=True)
class Looped:
    rounds: list[Run]
    """Each round's evaluation, from round 0."""
    stopped: str | None
    """Why there were fewer than were asked for."""

    @property
    def best(self) -> Run | None:
        """The earliest of equals. With nothing to evaluate on, the last."""
        if not any(run.scores for run in self.rounds):
            return self.rounds[-1] if self.rounds else None
        return max(self.rounds, key=lambda run: json.loads(run.metrics).get("pass@1", -1))


@dataclass(frozen=True, kw_only=True)
class Loop:
    recipe: Recipe
    corpus: str
    progress: Progress
    build: Callable[[Recipe], Outcome]
    step: Step = directly

    def run(self, rounds: int) -> Looped:
        recipe, store = self.recipe, open_store(self.corpus)
        if recipe.policy is None or recipe.generate is None:
            raise UserError("A loop samples a model in each round. Add `policy` and `generate`.")
        if recipe.train is not None:
            check_training(recipe, store)
            starting_model(recipe, None)
        done: list[Run] = []
        while len(done) <= rounds and (run := find_run(store, self._row(len(done)))):
            done.append(run)
        for number in range(max(len(done), 1), rounds + 1):
            if reason := self._plateau(done):
                return Looped(done, reason)
            self.progress.note(f"Round {number} of {rounds}")
            if reason := self.step(f"round-{number}", partial(self._round, number, done)):
                return Looped(done, reason)
        return Looped(done, None)

    def _round(self, number: int, done: list[Run]) -> str | None:
        """Add the round's evaluation to `done`, or say why it could not be finished."""
        recipe, store = self.recipe, open_store(self.corpus)
        trained = done[-1].checkpoint if done else None
        policy = engine_for(recipe, trained) if trained else recipe.policy
        assert policy is not None
        now = recipe_for_round(recipe, number, policy, budget_left(recipe.budget, done))
        outcome = self.build(now)
        if outcome.stopped:
            return f"round {number} ran out of budget. Raise `budget`, and run the loop again."
        manifest = outcome.manifest
        tested = problem_set(recipe, store, manifest, self.progress)
        if not tested.problems:
            self.progress.warn(NOTHING_TO_EVALUATE)
        model = starting_model(recipe, manifest) if recipe.train and not trained else policy
        if not done:
            done.append(self._evaluate(0, model, manifest, tested, {}, after="base"))
        labels: dict[str, Any] = {"after": "notes"}
        if recipe.train is None:
            labels["prompts"] = _with_notes(now, Draft(store, manifest), tested)
        else:
            trainer = Trainer(recipe=recipe, store=store, manifest=manifest, progress=self.progress)
            with trainer.scratch() as scratch:
                for rows in [trainer.prepare(s, model, scratch) for s in recipe.train.stages()]:
                    fit = partial(trainer.fit, rows, model, loop=loop_id(recipe), round=number)
                    run, model = self.step(rows.stage, fit)
                    labels = {"after": rows.stage, "checkpoint": run.checkpoint}
        usage = outcome.usage
        spent = {
            "tokens": usage["prompt_tokens"] + usage["completion_tokens"],
            "cost": usage["cost"],
        }
        done.append(self._evaluate(number, model, manifest, tested, spent, done[-1], **labels))
        return None

    def _evaluate(
        self,
        number: int,
        model: EngineSettings,
        manifest: Manifest,
        tested: ProblemSet,
        spent: dict[str, float],
        against: Run | None = None,
        **labels: Any,
    ) -> Run:
        evaluator = Evaluator(
            recipe=self.recipe,
            corpus=self.corpus,
            version=manifest.name,
            tested=tested,
            progress=self.progress,
        )
        labels |= {"loop": loop_id(self.recipe), "round": number}
        measure = partial(evaluator.measure, model, against=against, **labels)
        run = self.step("evaluate", measure)
        metrics = json.loads(run.metrics) | {f"build_{key}": value for key, value in spent.items()}
        run = replace(run, id=self._row(number), metrics=Json(json.dumps(metrics)))
        save_run(open_store(self.corpus), run)
        return run

    def _plateau(self, done: list[Run]) -> str | None:
        best, patience = Looped(done, None).best, self.recipe.loop.patience
        if best is None or len(done) - 1 - done.index(best) < patience:
            return None
        return f"no round has beaten round {best.round}, and `loop.patience` is {patience}."

    def _row(self, number: int) -> str:
        return f"{loop_id(self.recipe)}-{number}"


def _with_notes(recipe: Recipe, corpus: Draft, tested: ProblemSet) -> dict[str, str]:
    """With no training, what a round improves is the prompt."""
    if recipe.notes is None:
        return {}
    prompts, shown = Prompts(recipe.prompts), open_bank(recipe, corpus).retrieve(tested.problems)
    return {
        problem.id: guided_prompt(prompts, recipe.task, problem, notes)
        for problem, notes in zip(tested.problems, shown, strict=True)
    }
