"""Attempts: a model's tries at a problem."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

from corrigo.storage.records.segments import Origin, Segment
from corrigo.storage.records.table import Json, added, table

BY_RULE = "rule"
"""The `model` of a mistake that no model made."""


class Verdict(StrEnum):
    CORRECT = "correct"
    WRONG = "wrong"
    UNDECIDED = "undecided"
    NO_ANSWER = "no_answer"
    TRUNCATED = "truncated"


class Purpose(StrEnum):
    PLAIN = "plain"
    GUIDED = "guided"
    INJECTED = "injected"
    PROBE = "probe"


@table("attempts", key="id")
@dataclass(frozen=True, slots=True, kw_only=True)
class Attempt:
    """One sampled or imported solution, with its verdict. A failed request is not an attempt."""

    id: Annotated[str, "Hash of the problem, the request and the sample index"]
    problem_id: Annotated[str, "The problem"]
    variant_id: Annotated[str | None, "The variant that was asked, if not the problem itself"] = (
        None
    )
    model: Annotated[str, "The model's name"]
    revision: Annotated[str | None, "Which weights: a commit, a hash, or the recipe's word"] = None
    purpose: Annotated[Purpose, "plain, guided, injected or probe"] = Purpose.PLAIN
    sample_index: Annotated[int, "Which sample of the same request, from 0"]
    system: Annotated[str | None, "The system message"] = None
    prompt: Annotated[str, "The user message"]
    response: Annotated[str, "All that followed the prompt, thinking and tool output included"]
    steps: Annotated[
        tuple[str, ...], "The response in steps. Imported steps are kept as given"
    ] = ()
    turns: Annotated[
        tuple[Segment, ...] | None, "With tools: the response as model text and tool output"
    ] = None
    tools: Annotated[Json | None, "The tools that an imported trace declares"] = added()
    answer: Annotated[str | None, "The final answer that the response commits to"] = None
    verdict: Annotated[Verdict | None, "correct, wrong, undecided, no_answer or truncated"] = None
    score: Annotated[float | None, "The judge's score, where it gives one"] = added()
    feedback: Annotated[str | None, "What the judge found wrong, where it says"] = added()
    verifier: Annotated[str | None, "The verifier in force, with its version"] = None
    ruled_by: Annotated[
        str | None,
        "What settled the verdict: exact, symbolic, reward, tests, checker, in_part (a checker, "
        "without its rubric), custom, teacher or override",
    ] = None
    finish_reason: Annotated[str | None, "Why generation ended: stop or length"] = None
    sampling: Annotated[
        str | None, "Hash of the model, task and sampling settings. Equal hashes are comparable"
    ] = None
    temperature: Annotated[float | None, "The sampling temperature"] = None
    top_p: Annotated[float | None, "The nucleus size"] = None
    max_tokens: Annotated[int | None, "The length limit that was in force"] = None
    prompt_tokens: Annotated[int | None, "Tokens in the prompt"] = None
    completion_tokens: Annotated[int | None, "Tokens generated"] = None
    source: Annotated[str | None, "The file that it was imported from"] = None
    line: Annotated[int | None, "Its line or row there, from 1"] = None
    meta: Annotated[Json, "The source's other columns"] = Json("{}")

    @property
    def origin(self) -> Origin:
        """Who wrote it."""
        if self.purpose is not Purpose.INJECTED:
            return Origin.POLICY
        return Origin.TEMPLATE if self.model == BY_RULE else Origin.TEACHER

    def before(self, step: int) -> str:
        """The response, to the character, up to where `steps[step]` starts."""
        if step >= len(self.steps):
            return self.response
        # Imported steps lack the separators between them, so each is looked for in turn.
        end = 0
        for text in self.steps[:step]:
            end = self.response.index(text, end) + len(text)
        return self.response[: self.response.index(self.steps[step], end)]
