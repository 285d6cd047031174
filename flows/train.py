"""Training as a Prefect flow, with a subflow for each stage and each evaluation."""

from functools import partial

from corrigo.flows.launch import launch
from corrigo.pipelines.progress import Progress
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.training.sequence import train
from corrigo.storage.records.training import Run


def train_flow(
    recipe: Recipe, corpus: str, at: str = "latest", progress: Progress | None = None
) -> list[Run]:
    return launch("train", partial(train, recipe, corpus, at), progress or Progress())
