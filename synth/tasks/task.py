"""The task: how a question becomes a prompt, the same in generation, exports and training."""

import os
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from corrigo.storage.errors import did_you_mean
from corrigo.storage.records.segments import Role
from corrigo.storage.settings import Settings
from corrigo.synth.engines.protocol import Message
from corrigo.synth.plugins import function_version, load_function
from corrigo.synth.tasks.search.settings import PassageSettings
from corrigo.synth.tools.settings import ToolSettings

_KINDS = {
    "math": "corrigo.synth.tasks.maths.kind:Mathematics",
    "qa": "corrigo.synth.tasks.qa:ShortAnswers",
    "code": "corrigo.synth.tasks.code.kind:Code",
    "search": "corrigo.synth.tasks.search.kind:Search",
    "workspace": "corrigo.synth.tasks.workspace.kind:Workspace",
    "recorded": "corrigo.synth.tasks.recorded:Recorded",
}
# These kinds cannot do without their tools. Ten searches is SimpleDeepSearcher's cap.
_TOOLS = {
    "search": {"style": "native", "max_calls": 10, "output_characters": 4000},
    "workspace": {"style": "native", "max_calls": 12},
}
_UNNAMED_KIND = "corrigo.synth.tasks.maths.kind:PerhapsMathematics"
_INSTRUCTIONS = {
    "boxed": "Work through the problem step by step, then give the final answer in \\boxed{}.",
    "line": "Work through the problem step by step, then end with a line `Answer: <your answer>`.",
    "free": "",
}
# Native calls need no words: the chat template declares the tools.
_HOW_TO_CALL = {
    "code": "You can use Python. Write the code in a ```python block, and what it prints will "
    "follow.",
    "tags": "To search, write <search>your query</search>. The results will follow in "
    "<information> tags.",
}


class Task(Settings):
    """How problems are put to the model, and how its answers are judged."""

    kind: str | None = Field(None, exclude_if=lambda kind: kind is None)
    """`math`, `qa`, `code`, `search`, `workspace`, `recorded`, or
    [your own](adding-a-task.md) `module:Name`. By default `math`."""
    system: str | None = None
    """The system message. Without one, the chat template's own default applies."""
    answer_format: Literal["boxed", "line", "free"] = "boxed"
    """What the prompt asks for: a `\\boxed{}` answer, a last line `Answer: ...`, or nothing."""
    instruction: str | None = None
    """Your own words to follow the question, in place of those on the format and the tools."""
    thinking: bool = False
    """Whether a model with a thinking mode uses it."""
    verifier: str = "math"
    """Your own `module:function` of the gold and the response, to judge in the kind's place."""
    tools: ToolSettings | None = None
    """Let the policy run Python, in a sandbox. `{}` takes the defaults."""
    functions: tuple[str, ...] = Field((), exclude_if=lambda functions: not functions)
    """Your own functions as tools, each as `module:function`. They join the kind's own tools, and
    take the place of Python unless you also list `python`."""
    passages: PassageSettings | None = Field(None, exclude_if=lambda passages: passages is None)
    """For `search`: [what is searched](search.md), and how."""

    @field_validator("functions", mode="before")
    @classmethod
    def _one_or_many(cls, names: object) -> object:
        return (names,) if isinstance(names, str) else names

    @field_validator("kind")
    @classmethod
    def _is_known(cls, kind: str | None) -> str | None:
        if kind is not None and kind not in _KINDS and ":" not in kind:
            raise ValueError(
                f"`{kind}` is not a kind or a `module:Name`. {did_you_mean(kind, _KINDS)}"
            )
        return kind

    @model_validator(mode="before")
    @classmethod
    def _has_its_kinds_tools(cls, fields: Any) -> Any:
        if not isinstance(fields, dict) or not isinstance(given := fields.get("tools") or {}, dict):
            return fields
        usual = _TOOLS.get(str(fields.get("kind")), fields.get("functions") and {"style": "native"})
        return {**fields, "tools": usual | given} if usual else fields

    @model_validator(mode="after")
    def _can_call_its_tools(self) -> Self:
        if self.passages and self.kind != "search" and ":" not in (self.kind or ""):
            raise ValueError("`passages` is for `kind: search`")
        if self.tools and self.tools.style == "code" and (self.functions or self.kind == "search"):
            raise ValueError("`tools.style: code` can only run Python. Use `native`")
        names = [name.rpartition(":")[2] for name in self.functions]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two of `functions` are called `{twice[0]}`")
        return self

    @classmethod
    def judged_by(cls, name: str) -> Self:
        """The task of which `name` is the `judge_name`."""
        is_kind = name in _KINDS or (":" in name and isinstance(load_function(name), type))
        return cls(kind=name) if is_kind else cls(verifier=name)

    def judge_name(self) -> str:
        return self.kind or "math" if self.verifier == "math" else self.verifier

    def kind_class(self) -> Any:
        """A built-in kind is loaded by its name, as a user's is, so nothing imports one."""
        name = self.kind or ("math" if self.verifier == "math" else _UNNAMED_KIND)
        return load_function(_KINDS.get(name, name))

    def kind_basis(self) -> list[str]:
        """What the kind adds to a hash of the work that it has a hand in: nothing, for `math`."""
        tools = [function_version(name) if ":" in name else name for name in self.functions]
        tools += [self.passages.identity()] if self.passages else []
        if self.kind is None:
            return tools if self.verifier == "math" else ["unnamed", *tools]
        if ":" in self.kind:
            return [function_version(self.kind), *tools]
        return tools if self.kind == "math" else [self.kind, *tools]

    def prompt(self, question: str, *, tools: bool = True) -> str:
        """The user message for a question. Without `tools`, for a model whose code is not run."""
        instruction = self.instruction
        if instruction is None:
            instruction = self.kind and getattr(self.kind_class(), "instruction", None)
            instruction = _INSTRUCTIONS[self.answer_format] if instruction is None else instruction
            if tools and self.tools and self.tools.style in _HOW_TO_CALL:
                instruction = f"{_HOW_TO_CALL[self.tools.style]} {instruction}".rstrip()
        return f"{question}\n\n{instruction}" if instruction else question


class VerifySettings(Settings):
    """Which answers count, limits on symbolic comparison, and who rules when it fails."""

    seconds: float = Field(5.0, gt=0)
    """How long one symbolic comparison may compute before it is stopped as `undecided`. For
    `code`, the limit on all of a program's tests together, past which it is `wrong`."""
    memory_mb: int = Field(1024, ge=64)
    """How much memory one symbolic comparison may take before it is stopped as `undecided`. For
    `code`, the limit on a program."""
    workers: int | None = Field(None, ge=1)
    """The most worker processes. They start only when needed. By default one a core, up to 8."""
    teacher: bool = False
    """Whether the teacher rules on `undecided` attempts, recorded as `ruled_by = 'teacher'`, and
    marks the work on a [workspace task](workspace.md#rubrics) that has a rubric."""
    answer_in_thought: bool = Field(False, exclude_if=lambda accepted: not accepted)
    """Whether an answer marked inside the thought counts, where the reply gives none after it."""
    full_reward: float = Field(1.0, exclude_if=lambda reward: reward == 1)
    """For `recorded` and `workspace`: the least reward or score of a `correct` attempt."""

    @property
    def size(self) -> int:
        return self.workers or min(8, os.cpu_count() or 1)


def chat(prompt: str, system: str | None = None) -> tuple[Message, ...]:
    """The messages that open a conversation."""
    user = Message(Role.USER, prompt)
    return (user,) if system is None else (Message(Role.SYSTEM, system), user)
