"""Rewards for RL, from the verifier that ruled on the corpus."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from corrigo.storage.history.manifest import Manifest
from corrigo.storage.ids import digest
from corrigo.storage.records.attempts import Verdict
from corrigo.storage.records.problems import Problem
from corrigo.synth.tasks.kind import Ruling, TaskKind
from corrigo.synth.tasks.task import Task, VerifySettings
from corrigo.synth.verifier import Verifier

_LETTER = re.compile(r"(?:\\text\w*\{)?\(?[A-J]\)?\.?\}?")
Completion = str | Sequence[Mapping[str, Any]]


class Correctness:
    """A reward function for TRL's `GRPOTrainer`. It works in any thread, and can be pickled.

    `verifier` and `verify` are as `task.verifier` and `verify` in a recipe.
    """

    def __init__(self, verifier: str = "math", verify: Mapping[str, Any] | None = None) -> None:
        self.__name__ = "correctness"  # TRL logs a reward under its function's name.
        self._verifier = Verifier(verifier, VerifySettings.model_validate(verify or {}))

    @staticmethod
    def arguments_of(manifest: Manifest) -> tuple[str, dict[str, Any]]:
        """The arguments for a reward that judges as the build of this version did."""
        task = Task.model_validate(manifest.recipe.get("task") or {})
        return task.judge_name(), manifest.recipe.get("verify") or {}

    def __call__(
        self,
        completions: Sequence[Completion],
        answer: Sequence[str],
        problem_json: Sequence[str | None] | None = None,
        **_: object,
    ) -> list[float | None]:
        rows = zip(answer, completions, problem_json or [None] * len(answer), strict=True)
        return [self.score(gold, _last_reply(reply), problem) for gold, reply, problem in rows]

    def score(self, gold: str, response: str, problem_json: str | None = None) -> float | None:
        """1 if correct, None if the verifier cannot tell, and otherwise 0.

        `problem_json` is an RL export's column: the question with its options, and the spec.
        """
        ruling = self._verifier.check(problem_of(gold, problem_json), response)
        return reward(ruling, self._verifier.kind)

    def close(self) -> None:
        """Stop the verifier's worker processes."""
        self._verifier.close()


def problem_of(gold: str, problem_json: str | None) -> Problem:
    """All that tools and a judge need of a problem."""
    known = json.loads(problem_json) if problem_json else {"question": ""}
    return Problem(id=digest(gold, known), source="", answer=gold, **known)


def reward(ruling: Ruling, kind: TaskKind) -> float | None:
    """As in CIR, only the outcome counts: no call is paid for or penalised."""
    # Left unscored, a hedge would be a safe reply. So would a letter, where a value is asked for.
    is_evasive = kind.can_be_hedged or _LETTER.fullmatch(ruling.answer or "")
    if ruling.verdict is Verdict.UNDECIDED and not is_evasive:
        return None
    if kind.partial_credit and ruling.score is not None:
        return ruling.score
    return float(ruling.verdict is Verdict.CORRECT)


def _last_reply(completion: Completion) -> str:
    """What a tool printed is not the model's answer."""
    if isinstance(completion, str):
        return completion
    replies = [message for message in completion if message["role"] == "assistant"]
    return (replies[-1].get("content") or "") if replies else ""
