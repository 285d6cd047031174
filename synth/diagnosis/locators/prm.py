"""The `prm` locator: a process reward model scores each step."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import TYPE_CHECKING

from corrigo.storage.ids import digest
from corrigo.synth.diagnosis.calibration import UNMEASURED
from corrigo.synth.diagnosis.locator import Finding, Locator, WrongAttempt
from corrigo.synth.diagnosis.settings import RewardModelSettings
from corrigo.synth.engines.local.checkpoint import find_checkpoint
from corrigo.synth.kit import Kit

if TYPE_CHECKING:
    from corrigo.synth.diagnosis.locators.reward_model import RewardModel

# One thread, so that the model is loaded once and the event loop keeps serving other locators.
_THREAD = ThreadPoolExecutor(1, "prm")


async def locate(kit: Kit, case: WrongAttempt) -> Finding | None:
    settings = case.settings.prm
    assert settings is not None
    key = digest("prm", fingerprint(settings), case.question, case.steps)
    if known := kit.journal.get(key):
        scores: list[float] = known[0]
    else:
        scores = await asyncio.wrap_future(
            _THREAD.submit(lambda: _load(settings).score(case.question, case.steps))
        )
        kit.journal.put(key, scores)
    chances, all_right = [], 1.0
    for score in scores:
        chances.append(all_right * (1 - score))
        all_right *= score
    if not any(chances):
        return None
    step = max(range(len(chances)), key=chances.__getitem__)
    return Finding(
        step=step,
        confidence=UNMEASURED * chances[step],
        explanation=f"The reward model gives this step a {scores[step]:.0%} chance of being right.",
        step_values=(*scores, *[None] * (len(case.steps) - len(scores))),
    )


@lru_cache(maxsize=1)
def fingerprint(settings: RewardModelSettings) -> str:
    """Covers the weights and how they are read. It is known without loading them."""
    checkpoint = find_checkpoint(settings.model, settings.revision)
    return digest(checkpoint.fingerprint(), settings.separator, settings.labels, settings.chat)


def release() -> None:
    """Free the model's memory for later stages, and look at its files afresh next time."""
    _load.cache_clear()
    fingerprint.cache_clear()


@lru_cache(maxsize=1)
def _load(settings: RewardModelSettings) -> "RewardModel":
    from corrigo.synth.diagnosis.locators.reward_model import RewardModel

    return RewardModel(settings, find_checkpoint(settings.model, settings.revision).commit)


LOCATOR = Locator(
    "prm", locate, cost=20, basis=lambda s: s.prm and fingerprint(s.prm), release=release
)
