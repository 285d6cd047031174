"""The loop as a Prefect flow, with a subflow for each round."""

from corrigo.flows.launch import Step, launch, launch_build
from corrigo.pipelines.progress import Progress
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.run import run_build
from corrigo.pipelines.stages.commit import Outcome
from corrigo.pipelines.training.loop import Loop, Looped


def loop_flow(recipe: Recipe, corpus: str, rounds: int, progress: Progress) -> Looped:
    def work(shown: Progress, step: Step) -> Looped:
        def build(now: Recipe) -> Outcome:
            return run_build(now, corpus, shown, launch_build)

        loop = Loop(recipe=recipe, corpus=corpus, progress=shown, build=build, step=step)
        return loop.run(rounds)

    return launch("loop", work, progress)
