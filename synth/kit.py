"""All that a method is handed. It knows nothing of batching, retries, caching or files."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from corrigo.storage import spans
from corrigo.storage.journal import Journal
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.problems import Problem
from corrigo.synth.engines.protocol import Engine, Identity, Request, Sampling
from corrigo.synth.prompts import Prompts
from corrigo.synth.tasks.kind import TaskKind
from corrigo.synth.tasks.task import Task, chat
from corrigo.synth.tools.toolbox import Toolbox
from corrigo.synth.verifier import Verifier


@dataclass(frozen=True, kw_only=True)
class Kit:
    task: Task
    sampling: Sampling
    """How the policy is sampled: the recipe's `generate` settings."""
    policy: Engine | None
    policy_identity: Identity | None
    teacher: Engine | None
    verifier: Verifier
    prompts: Prompts
    journal: Journal
    """For slow results other than completions, such as tool output, so that reruns agree."""
    has_room: Callable[[], bool] | None = None
    """Whether the engines are nearly idle. None where a call that proves needless has a price."""

    @property
    def kind(self) -> TaskKind:
        return self.verifier.kind

    def toolbox(self, problem: Problem) -> Toolbox:
        assert self.task.tools is not None
        version = "".join(self.task.kind_basis())
        return Toolbox(self.kind.offered(self), version, problem, self.task.tools, self.journal)

    def request(
        self, prompt: str, *, purpose: str, prefix: str = "", sample: int = 0, retry: int = 0
    ) -> Request:
        """Ask for a solution to `prompt` as the task asks for any, or for the rest of `prefix`."""
        return Request(
            messages=chat(prompt, self.task.system),
            prefix=prefix,
            sampling=self.sampling,
            thinking=self.task.thinking or spans.thinks(prefix),
            purpose=purpose,
            sample=sample,
            retry=retry,
        )

    def continuation(self, attempt: Attempt, start: str, sample: int) -> Request:
        """Ask the policy to go on from `start`, which begins as the attempt does.

        Locators and methods ask in this one way, so the same sample of a start is paid for once.
        """
        # Tokenizers attach a space to the word after it, so a model cannot go on well from one.
        start = start.rstrip(" ")
        if start and not attempt.turns and not spans.openings(start):
            start = spans.missing_opening(attempt.response) + start
        request = self.request("", purpose="correct", prefix=start, sample=sample)
        return replace(request, messages=chat(attempt.prompt, attempt.system))
