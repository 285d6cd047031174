"""Sample the policy and judge what it writes."""

from typing import Self

from pydantic import Field, model_validator

from corrigo.storage.ids import digest
from corrigo.storage.records.attempts import Attempt, Purpose
from corrigo.storage.records.problems import Problem
from corrigo.storage.settings import Settings
from corrigo.synth.engines.protocol import Finish, Identity, Sampling
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.episode import run_episode
from corrigo.synth.tasks.task import Task


class AdaptiveSettings(Settings):
    """Fewer samples for problems that are settled, and more for those that are not."""

    min_samples: int | None = Field(None, ge=1)
    """A problem stops here if all are correct. By default, half of `samples`."""
    max_samples: int | None = Field(None, ge=1)
    """A problem goes on to here if only some of `samples` are correct. By default, twice those."""


class GenerateSettings(Settings):
    """How the policy is sampled, here and wherever a later stage asks it to go on."""

    samples: int = Field(8, ge=1)
    """Attempts at each problem."""
    temperature: float = Field(0.7, ge=0)
    """LEMMA found that hotter sampling gives nonsense, not realistic mistakes."""
    top_p: float = Field(1.0, gt=0, le=1)
    """The nucleus size."""
    max_tokens: int = Field(1024, ge=1)
    """The length limit. Raising it asks again only for what it had cut off."""
    seed: int = 0
    """Another seed draws other samples."""
    adaptive: AdaptiveSettings | None = None
    """Let each problem's verdicts decide how many samples it gets."""

    @model_validator(mode="after")
    def _rounds_grow(self) -> Self:
        fewest, usual, most = self.rounds()
        if not fewest <= usual <= most:
            raise ValueError("`samples` must lie between `min_samples` and `max_samples`")
        return self

    def rounds(self) -> tuple[int, int, int]:
        """The samples for a problem that is always solved, never solved, and sometimes solved."""
        if self.adaptive is None:
            return self.samples, self.samples, self.samples
        return (
            self.adaptive.min_samples or (self.samples + 1) // 2,
            self.samples,
            self.adaptive.max_samples or 2 * self.samples,
        )

    def sampling(self) -> Sampling:
        return Sampling(
            temperature=self.temperature,
            top_p=self.top_p,
            max_tokens=self.max_tokens,
            seed=self.seed,
        )


def sampling_key(policy: Identity, task: Task, sampling: Sampling) -> str:
    """The `sampling` column: equal for attempts whose pass rates can be pooled."""
    prompt = [task.system, task.prompt(""), task.thinking, *_tools(task)]
    return digest(policy.fingerprint, prompt, sampling.temperature, sampling.top_p, sampling.seed)


def _tools(task: Task) -> list[object]:
    """What tools add to a hash: nothing, for a task that has none."""
    basis = task.kind_basis() if task.kind or task.functions else []
    return [task.tools.identity(), *basis] if task.tools else []


async def sample_attempt(
    kit: Kit,
    problem: Problem,
    *,
    index: int,
    prompt: str | None = None,
    purpose: Purpose = Purpose.PLAIN,
    variant_id: str | None = None,
) -> Attempt:
    """One verified sample from the policy, by default at the task's own prompt."""
    assert kit.policy is not None and kit.policy_identity is not None
    prompt = prompt or kit.task.prompt(problem.question)
    request = kit.request(prompt, purpose=purpose, sample=index)
    episode = await run_episode(kit, problem, request)
    asked = kit.policy_identity.fingerprint, request.identity(), *_tools(kit.task)
    attempt = Attempt(
        id=digest("attempt", problem.id, *asked),
        problem_id=problem.id,
        variant_id=variant_id,
        model=kit.policy.model,
        revision=kit.policy_identity.revision,
        purpose=purpose,
        sample_index=index,
        system=kit.task.system,
        prompt=prompt,
        response=episode.response,
        turns=tuple(episode.turns) if episode.turns else None,
        finish_reason=Finish.LENGTH if episode.truncated else Finish.STOP,
        sampling=sampling_key(kit.policy_identity, kit.task, kit.sampling),
        temperature=kit.sampling.temperature,
        top_p=kit.sampling.top_p,
        max_tokens=kit.sampling.max_tokens,
        prompt_tokens=episode.prompt_tokens,
        completion_tokens=episode.completion_tokens,
    )
    return await kit.verifier.verified(problem, attempt)
