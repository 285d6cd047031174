"""The loop as a Prefect flow, with a subflow for each round."""

from corrigo.flows.build import run_as_flow
from corrigo.flows.connection import prefect_server
from corrigo.flows.progress import FlowProgress
from corrigo.flows.subflows import as_flow
from corrigo.pipelines.progress import Progress
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.run import run_build
from corrigo.pipelines.stages.commit import Outcome
from corrigo.pipelines.training.loop import Loop, Looped


def loop_flow(recipe: Recipe, corpus: str, rounds: int, progress: Progress) -> Looped:
    progress = FlowProgress(progress)

    def build(now: Recipe) -> Outcome:
        return run_build(now, corpus, progress, run_as_flow)

    loop = Loop(recipe=recipe, corpus=corpus, progress=progress, build=build, step=as_flow)
    with prefect_server():
        return as_flow("loop", lambda: loop.run(rounds))
