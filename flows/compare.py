"""A comparison as a Prefect flow, with a subflow for each build, training and evaluation."""

from corrigo.flows.build import run_as_flow
from corrigo.flows.connection import prefect_server
from corrigo.flows.progress import FlowProgress
from corrigo.flows.subflows import as_flow
from corrigo.pipelines.comparison.contest import compare
from corrigo.pipelines.progress import Progress
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.run import run_build
from corrigo.pipelines.stages.commit import Outcome
from corrigo.storage.records.training import Run


def compare_flow(recipe: Recipe, corpus: str, progress: Progress, *, testing: bool) -> list[Run]:
    shown = FlowProgress(progress)

    def build(now: Recipe) -> Outcome:
        return run_build(now, corpus, shown, run_as_flow)

    with prefect_server():
        return as_flow(
            "compare", lambda: compare(recipe, corpus, shown, build, as_flow, testing=testing)
        )
