"""Try a locator on one attempt, alone, and note what it cost."""

from dataclasses import dataclass, replace

from corrigo.synth.diagnosis.locator import Finding, Locator, WrongAttempt
from corrigo.synth.engines.counting import Counted
from corrigo.synth.kit import Kit


@dataclass(frozen=True)
class Trial:
    finding: Finding | None
    prompt_tokens: int
    completion_tokens: int


async def try_out(kit: Kit, locator: Locator, case: WrongAttempt) -> Trial:
    policy, teacher = (Counted(engine) if engine else None for engine in (kit.policy, kit.teacher))
    finding = await locator.locate(replace(kit, policy=policy, teacher=teacher), case)
    counts = [count for count in (policy, teacher) if count]
    return Trial(
        finding,
        sum(count.prompt_tokens for count in counts),
        sum(count.completion_tokens for count in counts),
    )
