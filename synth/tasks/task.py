"""The task: how a question becomes a prompt, the same in generation, exports and training."""

from typing import Literal

from corrigo.storage.records.segments import Role
from corrigo.storage.settings import Settings
from corrigo.synth.engines.protocol import Message
from corrigo.synth.tools.settings import ToolSettings

_INSTRUCTIONS = {
    "boxed": "Work through the problem step by step, then give the final answer in \\boxed{}.",
    "line": "Work through the problem step by step, then end with a line `Answer: <your answer>`.",
    "free": "",
}
# Native calls need no words: the chat template declares the tools.
_CODE_BLOCKS = (
    "You can use Python. Write the code in a ```python block, and what it prints will follow."
)


class Task(Settings):
    """How problems are put to the model, and how its answers are judged."""

    system: str | None = None
    """The system message. Without one, the chat template's own default applies."""
    answer_format: Literal["boxed", "line", "free"] = "boxed"
    """What the prompt asks for: a `\\boxed{}` answer, a last line `Answer: ...`, or nothing."""
    instruction: str | None = None
    """Your own words to follow the question, in place of those on the format and the tools."""
    thinking: bool = False
    """Whether a model with a thinking mode uses it."""
    verifier: str = "math"
    """`math`, or your own `module:function` of the gold and the response."""
    tools: ToolSettings | None = None
    """Let the policy run Python, in a sandbox. `{}` takes the defaults."""

    def prompt(self, question: str, *, tools: bool = True) -> str:
        """The user message for a question. Without `tools`, for a model whose code is not run."""
        instruction = self.instruction
        if instruction is None:
            instruction = _INSTRUCTIONS[self.answer_format]
            if tools and self.tools and self.tools.style == "code":
                instruction = f"{_CODE_BLOCKS} {instruction}".rstrip()
        return f"{question}\n\n{instruction}" if instruction else question


def chat(prompt: str, system: str | None = None) -> tuple[Message, ...]:
    """The messages that open a conversation."""
    user = Message(Role.USER, prompt)
    return (user,) if system is None else (Message(Role.SYSTEM, system), user)
