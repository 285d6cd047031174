"""A comparison as a Prefect flow, with a subflow for each build, training and evaluation."""

from corrigo.flows.launch import Step, launch, launch_build
from corrigo.pipelines.comparison.contest import compare
from corrigo.pipelines.progress import Progress
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.run import run_build
from corrigo.pipelines.stages.commit import Outcome
from corrigo.storage.records.training import Run


def compare_flow(recipe: Recipe, corpus: str, progress: Progress, *, testing: bool) -> list[Run]:
    def work(shown: Progress, step: Step) -> list[Run]:
        def build(now: Recipe) -> Outcome:
            return run_build(now, corpus, shown, launch_build)

        return compare(recipe, corpus, shown, build, step, testing=testing)

    return launch("compare", work, progress)
