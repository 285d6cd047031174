"""Let the policy go on from a start, with nothing in view but the question."""

import asyncio
from dataclasses import dataclass, replace

from corrigo.storage.records.attempts import Verdict
from corrigo.storage.records.segments import Kind, Origin, Segment
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.proposal import trained
from corrigo.synth.corrections.style import answering_once
from corrigo.synth.engines.protocol import Completion, Finish
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.task import chat


@dataclass(frozen=True)
class Rollout:
    text: str
    truncated: bool

    def segment(self, origin: Origin = Origin.POLICY) -> Segment:
        return trained(self.text, Kind.CONTINUATION, origin)


def rollout_of(completion: Completion) -> Rollout:
    text = answering_once(completion.text.rstrip())
    return Rollout(text, completion.finish is Finish.LENGTH)


async def go_on(
    kit: Kit,
    case: Case,
    start: str,
    sample: int,
    *,
    guidance: str | None = None,
    max_tokens: int | None = None,
) -> Rollout:
    """What the policy writes after `start`. `guidance` takes the place of the prompt.

    Methods that ask for the same sample of the same start share one call.
    """
    assert kit.policy is not None
    request = replace(
        kit.continuation(case.attempt, start, sample),
        messages=chat(guidance or case.attempt.prompt, case.attempt.system),
        sampling=replace(kit.sampling, max_tokens=max_tokens or kit.sampling.max_tokens),
    )
    rollout = rollout_of(await kit.policy.complete(request))
    return replace(rollout, text=rollout.text.lstrip(" ")) if start.endswith(" ") else rollout


async def successes(kit: Kit, case: Case, prefix: str, step: str = "") -> list[str]:
    """Those of `settings.rollouts` continuations that reach the gold, and not by luck."""
    start = prefix + step
    samples = range(case.settings.rollouts)
    reached = []
    for rollout in await asyncio.gather(*(go_on(kit, case, start, i) for i in samples)):
        if rollout.text.strip() and not rollout.truncated:
            solution = start + rollout.text
            ruling = await kit.verifier.acheck(case.problem, solution)
            if ruling.verdict is Verdict.CORRECT and is_sound(case, solution, len(prefix)):
                reached.append(rollout.text)
    return reached


def is_sound(case: Case, solution: str, start: int) -> bool:
    """Whether the working holds from `start` on, as far as code can follow it."""
    return all(flaw.position < start for flaw in case.flaws(solution, finished=True))
