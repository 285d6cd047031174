"""Evaluate a model: sample it through the journal, measure, and record a run."""

import asyncio
import json
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from corrigo.pipelines.build import Build, start_build
from corrigo.pipelines.progress import Progress
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.training.problem_sets import ProblemSet
from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.ids import digest
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.table import Json
from corrigo.storage.records.training import Run
from corrigo.storage.runs import find_run, save_run
from corrigo.storage.stores.store import open_store
from corrigo.synth.engines.budget import Budget
from corrigo.synth.engines.choice import EngineSettings
from corrigo.synth.engines.protocol import RequestFailed
from corrigo.synth.generation import GenerateSettings, sample_attempt, sampling_key
from corrigo.synth.kit import Kit
from corrigo.train import metrics


@dataclass(frozen=True, kw_only=True)
class Evaluator:
    """Tests models alike, so that their scores can be compared in pairs."""

    recipe: Recipe
    corpus: str
    version: str | None
    tested: ProblemSet
    progress: Progress

    def evaluate(self, model: EngineSettings, **details: Any) -> Run:
        """Measure, and record the run."""
        run = self.measure(model, **details)
        save_run(open_store(self.corpus), run)
        return run

    def measure(
        self,
        model: EngineSettings,
        *,
        against: Run | None = None,
        prompts: Mapping[str, str] | None = None,
        **labels: Any,
    ) -> Run:
        """`prompts` replace the task's, by problem id. `labels` are further columns of the run."""
        # Half an evaluation is of no use, so the build's budget does not apply.
        recipe = self.recipe.model_copy(
            update={"policy": model, "teacher": None, "budget": Budget()}
        )
        generate, started = recipe.generate or GenerateSettings(), time.monotonic()
        with start_build(recipe, self.corpus, self.progress) as build:
            identity, store = build.models.identities["policy"], build.draft.store
            settings = {
                "sampling": sampling_key(identity, recipe.task, generate.sampling()),
                "verifier": build.verifier.name,
                **generate.model_dump(include={"temperature", "top_p", "max_tokens", "seed"}),
                **recipe.evaluate.model_dump(include={"samples", "branching"}),
            }
            golds = [(problem.id, problem.answer) for problem in self.tested.problems]
            basis = [self.version, model.model, settings, golds, prompts, against and against.id]
            if known := find_run(store, run_id := digest("eval", basis, labels)):
                return known
            samples = build.loop.run(self._sample(build, prompts or {})) if golds else []
            measured: dict[str, Any] = {**metrics.measure(samples, build.verifier)} if golds else {}
        scores = tuple(map(metrics.score, samples))
        if (branching := self._branching(model, samples)) is not None:
            measured["branching_factor"] = branching
        if against and against.scores:
            measured |= {"against": against.id, **metrics.compare(against.scores, scores)}
        run = Run(
            id=run_id,
            stage="eval",
            version=self.version,
            model=model.model,
            metrics=Json(json.dumps(measured)),
            problems=self.tested.name,
            scores=scores,
            settings=Json(json.dumps(settings)),
            finished=now(),
            seconds=round(time.monotonic() - started, 1),
        )
        return replace(run, **labels)

    async def _sample(self, build: Build, prompts: Mapping[str, str]) -> list[list[Attempt]]:
        problems, window = self.tested.problems, asyncio.Semaphore(build.models.window)
        failures: list[RequestFailed] = []

        async def solve(kit: Kit, problem: Problem) -> list[Attempt]:
            async with window:
                results = await asyncio.gather(
                    *(
                        sample_attempt(kit, problem, prompt=prompts.get(problem.id), index=i)
                        for i in range(self.recipe.evaluate.samples)
                    ),
                    return_exceptions=True,
                )
            for result in results:
                if isinstance(result, RequestFailed):
                    failures.append(result)
                elif isinstance(result, BaseException):
                    raise result
            build.progress.advance()
            return [result for result in results if isinstance(result, Attempt)]

        build.progress.start("evaluate", len(problems), build.models.generated_tokens)
        try:
            async with build.kit("evaluate") as kit:
                samples = await asyncio.gather(*(solve(kit, problem) for problem in problems))
        finally:
            build.progress.finish()
        if failures:
            raise CorrigoError(
                f"{len(failures):,} requests failed, and leaving them out would bias the scores. "
                f"The same command asks only for those again. The first: {failures[0]}"
            )
        return samples

    def _branching(self, model: EngineSettings, samples: list[list[Attempt]]) -> float | None:
        chosen = [each[0] for each in samples if not each[0].turns]
        chosen = chosen[: self.recipe.evaluate.branching]
        if not chosen or model.engine == "openai":
            return None
        import torch

        from corrigo.train.branching import branching_factor

        with suppress(UserError, OSError, torch.OutOfMemoryError):
            thinking = self.recipe.task.thinking
            return branching_factor(model.model, model.revision, chosen, thinking=thinking)
        self.progress.note(f"No branching factor: transformers cannot load {model.model} here.")
        return None


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
