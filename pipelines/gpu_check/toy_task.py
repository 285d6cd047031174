"""A task that a random model learns in a few steps: search, and then end the turn."""

from collections.abc import Sequence
from typing import Any

from corrigo.storage.records.problems import Problem
from corrigo.synth.tasks.kind import TaskKind
from corrigo.synth.tasks.trace import Episode
from corrigo.synth.tools.calls import Call
from corrigo.synth.tools.toolbox import Tool, Used


class Search:
    @property
    def declaration(self) -> dict[str, Any]:
        return {"type": "function", "function": {"name": "search"}}

    async def run(self, call: Call, earlier: Sequence[Used], problem: Problem) -> str:
        return "apples"


class Searching(TaskKind):
    instruction = ""

    def tools(self) -> Sequence[Tool]:
        return [Search()]

    def judge(self, problem: Problem, episode: Episode) -> bool:
        return ("<information>" if self.task.tools else "<search>") in episode.response
