"""The task: how a question becomes a prompt, the same in generation, exports and training."""

from typing import Literal

from corrigo.storage.records.segments import Role
from corrigo.storage.settings import Settings
from corrigo.synth.engines.protocol import Message

_INSTRUCTIONS = {
    "boxed": "Work through the problem step by step, then give the final answer in \\boxed{}.",
    "line": "Work through the problem step by step, then end with a line `Answer: <your answer>`.",
    "free": "",
}


class Task(Settings):
    """How problems are put to the model, and how its answers are judged."""

    system: str | None = None
    """The system message. Without one, the chat template's own default applies."""
    answer_format: Literal["boxed", "line", "free"] = "boxed"
    """What the prompt asks for: a `\\boxed{}` answer, a last line `Answer: ...`, or nothing."""
    instruction: str | None = None
    """Your own words to follow the question, in place of the format's."""
    thinking: bool = False
    """Whether a model with a thinking mode uses it."""
    verifier: str = "math"
    """`math`, or your own `module:function` of the gold and the response."""

    def prompt(self, question: str) -> str:
        """The user message for a question."""
        instruction = self.instruction
        if instruction is None:
            instruction = _INSTRUCTIONS[self.answer_format]
        return f"{question}\n\n{instruction}" if instruction else question


def chat(prompt: str, system: str | None = None) -> tuple[Message, ...]:
    """The messages that open a conversation."""
    user = Message(Role.USER, prompt)
    return (user,) if system is None else (Message(Role.SYSTEM, system), user)
