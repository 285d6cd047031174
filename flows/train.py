"""Training as a Prefect flow, with a subflow for each stage and each evaluation."""

from corrigo.flows.connection import prefect_server
from corrigo.flows.progress import FlowProgress
from corrigo.flows.subflows import as_flow
from corrigo.pipelines.progress import Progress
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.training.sequence import train
from corrigo.storage.records.training import Run


def train_flow(
    recipe: Recipe, corpus: str, at: str = "latest", progress: Progress | None = None
) -> list[Run]:
    shown = progress if isinstance(progress, FlowProgress) else FlowProgress(progress)
    with prefect_server():
        return as_flow("train", lambda: train(recipe, corpus, at, shown, as_flow))
