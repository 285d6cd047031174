"""The flow that a deployment runs. Its parameters are paths: all else is read afresh each time."""

from functools import partial

from prefect import flow

from corrigo.flows.build import check_runner, run_subflows
from corrigo.flows.progress import FlowProgress
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import run_build
from corrigo.storage.stores.store import open_store
from corrigo.synth.engines.server.settings import OpenAISettings


@flow(name="corrigo-scheduled-build", persist_result=False)
def scheduled_build(
    recipe: str,
    corpus: str = "corpus",
    changes: list[str] | None = None,
    train: bool = False,
    retries: int = 2,
    retry_seconds: float = 60,
) -> str:
    """Build what is new in a recipe's sources, and commit it if it changes a row.

    Args:
        recipe: The recipe's file.
        corpus: A folder, or s3://bucket/prefix.
        changes: Settings to change, each as key.path=value.
        train: Train on each new version that passes the checks.
        retries: How often a stage that fails is tried again.
        retry_seconds: The wait before each of those tries.
    """
    loaded, progress = load_recipe(recipe, changes=changes or ()), FlowProgress()
    for warning in vet(loaded, corpus, train=train):
        progress.warn(warning)
    run = partial(run_subflows, retries=retries, delay=retry_seconds)
    outcome = run_build(loaded, corpus, progress, run)
    if train and outcome.changed:
        from corrigo.flows.train import train_flow

        train_flow(loaded, corpus, outcome.manifest.name, progress)
    return outcome.manifest.name


def vet(recipe: Recipe, corpus: str, *, train: bool) -> list[str]:
    """Refuse a recipe that no run could carry out, and give warnings about one that runs unseen."""
    check_runner(recipe)
    if train:
        from corrigo.pipelines.training.stages import check_training

        check_training(recipe, open_store(corpus))
    return [
        f"`{role}` has no `revision`. If its server is given a new checkpoint, runs will not "
        "notice. Set `revision`, and change it with the checkpoint."
        for role, model in (("policy", recipe.policy), ("teacher", recipe.teacher))
        if isinstance(model, OpenAISettings) and model.revision is None
    ]
