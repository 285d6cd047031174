"""An episode for RL, run by the loop that builds run, whichever trainer samples its tokens."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import TypeAdapter

from corrigo.storage.journal import Journal
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Segment
from corrigo.synth.engines.protocol import Request, RequestFailed, Sampling
from corrigo.synth.kit import Kit
from corrigo.synth.prompts import Prompts
from corrigo.synth.tasks.episode import Rollout
from corrigo.synth.tasks.trace import Episode, Exchange, exchanges_of
from corrigo.synth.verifier import Verifier

_SEGMENTS = TypeAdapter(list[Segment])


def kit_for(verifier: Verifier, sampling: Sampling, journal: Journal) -> Kit:
    """With no teacher, and no policy yet: each episode's is its own `Transcript`."""
    return Kit(
        task=verifier.kind.task,
        sampling=sampling,
        policy=None,
        policy_identity=None,
        teacher=None,
        verifier=verifier,
        prompts=Prompts(),
        journal=journal,
    )


def read_history(segments: str | None) -> list[Exchange]:
    """What a recovery prompt ends with, from JSON."""
    return exchanges_of(_SEGMENTS.validate_json(segments or "[]"))


async def play(
    kit: Kit, problem: Problem, request: Request, history: Sequence[Exchange], calls: int
) -> Episode | RequestFailed:
    """An episode that goes on from `history`, with so many `calls` more, or why it was lost."""
    assert kit.task.tools is not None
    calls += sum(len(exchange.calls) for exchange in history)
    tools = kit.task.tools.model_copy(update={"max_calls": calls})
    rollout = Rollout(
        replace(kit, task=kit.task.model_copy(update={"tools": tools})), request, problem
    )
    try:
        return rollout.episode(await rollout.finish(history))
    except RequestFailed as failure:
        return failure
