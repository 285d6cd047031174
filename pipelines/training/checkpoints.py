"""Where weights go, which model training starts from, and which engine runs the result."""

import importlib.util
from pathlib import Path

from corrigo.pipelines.recipe import Recipe
from corrigo.storage.errors import UserError
from corrigo.storage.history.manifest import Manifest
from corrigo.storage.stores.store import Store
from corrigo.synth.engines.choice import EngineSettings
from corrigo.synth.engines.local.checkpoint import find_checkpoint
from corrigo.synth.engines.local.settings import TransformersSettings
from corrigo.synth.engines.vllm.settings import VllmSettings


def output_folder(recipe: Recipe, store: Store) -> Path:
    if recipe.train and recipe.train.output:
        if "://" in recipe.train.output:
            raise UserError("`train.output` must be a local folder: TRL saves and resumes there.")
        return Path(recipe.train.output)
    if store.local is None:
        raise UserError(
            f"Weights cannot be kept in {store}. Name a local folder in `train.output`."
        )
    return store.local / "checkpoints"


def starting_model(recipe: Recipe, manifest: Manifest | None) -> EngineSettings:
    """`train.model`, or else the policy at the revision that the version was sampled from."""
    named, policy = recipe.train and recipe.train.model, recipe.policy
    if named:
        model = engine_for(recipe, named)
    elif policy is None:
        raise UserError("There is no model to train. Add `train: {model: NAME}` to the recipe.")
    elif policy.engine == "openai":
        model = engine_for(recipe, policy.model)
    else:
        used = manifest.models.get("policy") if manifest else None
        revision = policy.revision
        if used and used.model == policy.model and not Path(policy.model).is_dir():
            revision = revision or used.revision
        model = engine_for(recipe, policy.model, revision)
    try:
        find_checkpoint(model.model, model.revision).check_generates()
    except UserError as error:
        raise UserError(f"{error} Training needs weights: name them in `train.model`.") from None
    return model


def engine_for(recipe: Recipe, model: str, revision: str | None = None) -> EngineSettings:
    """The policy's engine with other weights. For a server, an engine on this host."""
    engine = recipe.policy
    if engine is None or engine.engine == "openai":
        has_vllm = importlib.util.find_spec("vllm") is not None
        engine = (VllmSettings if has_vllm else TransformersSettings)(model=model)
    return engine.model_copy(update={"model": model, "revision": revision})
