"""The tools that a policy can call, and the journal that makes their outputs repeatable."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from corrigo.storage import spans
from corrigo.storage.ids import digest
from corrigo.storage.journal import Journal
from corrigo.storage.records.problems import Problem
from corrigo.synth.tasks.trace import STOPPED, Exchange
from corrigo.synth.tools.calls import PYTHON, Call
from corrigo.synth.tools.failures import COLOURS
from corrigo.synth.tools.sandbox.cells import run_cells
from corrigo.synth.tools.settings import ToolSettings

Used = tuple[Call, str]
"""An earlier call of the same rollout, with its output."""

NOTHING_PRINTED = "The code printed nothing."

_UNPRINTABLE = re.compile(rf"{COLOURS.pattern}|[\x00-\x08\x0b-\x1f\x7f]")
# An output must not end its own turn, or open another.
_CONTROL_TOKEN = re.compile(
    rf"(?=<[|｜]|</?(?:tool_call|tool_response|s|\w+_of_turn)>|{spans.OPENS}|{spans.CLOSES})(.)"
)


class Tool(Protocol):
    """A tool keeps no state. What it needs of a rollout's past is in `earlier`."""

    @property
    def declaration(self) -> dict[str, Any]:
        """Its name, description and JSON schema, in OpenAI's shape."""
        ...

    async def run(self, call: Call, earlier: Sequence[Used], problem: Problem) -> str:
        """The output. A failure is an output too, with a line such as `ValueError: ...`."""
        ...


@runtime_checkable
class HasFingerprint(Protocol):
    """A tool whose output hangs on more than the problem's id and the calls, such as on files."""

    def fingerprint(self, problem: Problem) -> object:
        """JSON that changes when an output might. It is asked at every call, so keep it cheap."""
        ...


@dataclass(frozen=True)
class Python:
    settings: ToolSettings

    @property
    def declaration(self) -> dict[str, Any]:
        code = {"type": "string", "description": "The program."}
        function = {
            "name": PYTHON,
            "description": "Run Python and get what it prints. Variables last between calls.",
            "parameters": {"type": "object", "properties": {"code": code}, "required": ["code"]},
        }
        return {"type": "function", "function": function}

    async def run(self, call: Call, earlier: Sequence[Used], problem: Problem) -> str:
        if not _has_program(call):
            return "TypeError: The function takes its program as text, in the argument `code`."
        cells = [used.code for used, text in earlier if _has_program(used) and STOPPED not in text]
        output = await run_cells([*cells, call.code], self.settings)
        return output if output.strip() else NOTHING_PRINTED


def _has_program(call: Call) -> bool:
    return isinstance(call.arguments.get("code"), str)


def declarations(
    tools: Sequence[Tool], settings: ToolSettings | None
) -> tuple[dict[str, Any], ...]:
    """What the chat template is told of the tools."""
    native = settings is not None and settings.style == "native"
    return tuple(tool.declaration for tool in tools if native)


class Toolbox:
    """A kind's tools at one problem. `version` is that of the kind."""

    def __init__(
        self,
        tools: Sequence[Tool],
        version: str,
        problem: Problem,
        settings: ToolSettings,
        journal: Journal,
    ) -> None:
        self.tools = {tool.declaration["function"]["name"]: tool for tool in tools}
        self.version, self.problem = version, problem
        self.settings, self.journal = settings, journal

    async def run(self, call: Call, earlier: Sequence[Used]) -> str:
        if call.name is None:
            return 'ValueError: A call is JSON of the form {"name": ..., "arguments": {...}}.'
        if call.name not in self.tools:
            return f"NameError: There is no such function. Call {' or '.join(self.tools)}."
        tool = self.tools[call.name]
        # Python sees nothing of the problem or of other tools. Any other tool may.
        sees_more = not isinstance(tool, Python)
        earlier = [(used, text) for used, text in earlier if sees_more or used.name == call.name]
        key = digest(
            "tool",
            self.settings.model_dump(include={"seconds", "memory_mb", "output_characters"}),
            [(used.arguments, output) for used, output in earlier],
            [call.name, call.arguments],
            *[self.version, self.problem.id, [used.name for used, _ in earlier]] * sees_more,
            *([tool.fingerprint(self.problem)] if isinstance(tool, HasFingerprint) else ()),
        )
        if not self.journal.get(key):
            output = await tool.run(call, earlier, self.problem)
            self.journal.put(key, shown(output, self.settings.output_characters))
        # Of two rollouts that made the same call at once, both take the first output.
        return str(self.journal.get(key)[0])


def used_in(history: Sequence[Exchange]) -> list[Used]:
    return [
        (call, exchange.replies[min(index, len(exchange.replies) - 1)].text)
        for exchange in history
        for index, call in enumerate(exchange.calls)
    ]


def shown(output: str, limit: int) -> str:
    """An output as the model gets it."""
    text = _CONTROL_TOKEN.sub(r"\1 ", _UNPRINTABLE.sub("", output)).strip("\n").rstrip()
    if len(text) <= limit:
        return text
    head, tail = text[: limit // 3], text[limit // 3 - limit :]
    # A traceback that is cut must still read as one.
    heading = "Traceback (most recent call last):\n"
    lost = heading * (heading in text and heading not in head + tail)
    return f"{head}\n[... {len(text) - limit:,} characters left out ...]\n{lost}{tail}"
