"""The `prm` locator: a process reward model scores each step."""

import asyncio
import gc
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import TYPE_CHECKING

from corrigo.storage import spans
from corrigo.storage.ids import digest
from corrigo.synth.diagnosis.calibration import confidence_of
from corrigo.synth.diagnosis.locator import Finding, Locator, WrongAttempt
from corrigo.synth.diagnosis.settings import RewardModelSettings
from corrigo.synth.engines.local.checkpoint import find_checkpoint
from corrigo.synth.engines.vllm.process import Launch
from corrigo.synth.kit import Kit

if TYPE_CHECKING:
    from corrigo.synth.diagnosis.locators.reward_model import RewardModel

# One thread, so that the model is loaded once and the event loop keeps serving other locators.
_THREAD = ThreadPoolExecutor(1, "prm")
# A model of 7B in bfloat16, with room to read, takes about this much of an 80 GB GPU.
_CLAIM = Launch(("prm",), gpus=(0,), memory_share=0.25)
# Raise it when a change to how models are read should void the scores in journals.
_READING = 2


async def locate(kit: Kit, case: WrongAttempt) -> Finding | None:
    from corrigo.synth.engines.vllm.backend import gpu_turn

    settings = case.settings.prm
    assert settings is not None
    steps = [spans.untagged(step) for step in case.steps]
    key = digest("prm", fingerprint(settings), case.question, steps)
    if known := kit.journal.get(key):
        scores: list[float] = known[0]
    else:
        async with gpu_turn(_CLAIM, _unload):
            scores = await asyncio.wrap_future(
                _THREAD.submit(lambda: _load(settings).score(case.question, steps))
            )
        kit.journal.put(key, scores)
    if min(scores, default=1) == 1:
        return None
    # The first step that is likelier wrong than right, as ProcessBench reads such models.
    step = next((i for i, score in enumerate(scores) if score < 0.5), scores.index(min(scores)))
    kind = "prm, first low score" if scores[step] < 0.5 else "prm, no low score"
    return Finding(
        step=step,
        confidence=confidence_of(kind) * (1 - scores[step]),
        explanation=f"The reward model gives this step a {scores[step]:.0%} chance of being right.",
        step_values=(*scores, *[None] * (len(case.steps) - len(scores))),
        evidence={"kind": kind},
    )


@lru_cache(maxsize=1)
def fingerprint(settings: RewardModelSettings) -> str:
    """Covers the weights and how they are read. It is known without loading them."""
    checkpoint = find_checkpoint(settings.model, settings.revision)
    reading = _READING, settings.separator, settings.labels, settings.chat
    return digest(checkpoint.fingerprint(), *reading)


def release() -> None:
    """Free the model's memory for later stages, and look at its files afresh next time."""
    _unload()
    fingerprint.cache_clear()


def _unload() -> None:
    if _load.cache_info().currsize:
        import torch

        _load.cache_clear()
        gc.collect()
        torch.cuda.empty_cache()


@lru_cache(maxsize=1)
def _load(settings: RewardModelSettings) -> "RewardModel":
    from corrigo.synth.diagnosis.locators.reward_model import RewardModel

    return RewardModel(settings, find_checkpoint(settings.model, settings.revision).commit)


LOCATOR = Locator(
    "prm",
    locate,
    cost=20,
    basis=lambda s: s.prm and fingerprint(s.prm),
    is_calibrated=False,
    release=release,
)
