"""The `workspace` kind: work on files, judged by a checker on what is left."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from corrigo.storage.errors import UserError
from corrigo.storage.records.attempts import Attempt, Verdict
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Segment
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.proposal import Proposal
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.kind import IN_PART, Ruling, TaskKind
from corrigo.synth.tasks.trace import Episode, exchanges_of
from corrigo.synth.tasks.workspace import locate
from corrigo.synth.tasks.workspace.checker import Marks
from corrigo.synth.tasks.workspace.gates import FLAGS, GATES
from corrigo.synth.tasks.workspace.proof import prove
from corrigo.synth.tasks.workspace.record import task_of
from corrigo.synth.tasks.workspace.rubric import WEIGHT, rubric_mark
from corrigo.synth.tasks.workspace.tools import TOOLS, Workspaces, WorkspaceTool
from corrigo.synth.tools.failures import is_failure
from corrigo.synth.tools.sandbox.shell import off_loop, require_shell
from corrigo.synth.tools.toolbox import Tool, used_in


async def _meets_rubric(kit: Kit, case: Case, proposal: Proposal) -> str | None:
    assert isinstance(kit.kind, Workspace)
    if not (kit.kind.limits.teacher and task_of(case.problem).rubric):
        return None
    verdict, _, remark = await kit.kind.with_rubric(kit, case.problem, proposal.segments)
    return None if verdict is Verdict.CORRECT else remark


class Workspace(TaskKind):
    version = "workspace-1"
    instruction = "Use the tools to do this."
    spec = ("checker",)
    optional = ("files", "solution", "workdir", "rubric")
    needs_gold = False
    by_turn = True
    partial_credit = True
    error_types = locate.ERROR_TYPES
    locators = (locate.LOCATOR,)
    gates = GATES | {"rubric": _meets_rubric}
    flags = FLAGS

    @cached_property
    def workspaces(self) -> Workspaces:
        assert self.task.tools is not None
        return Workspaces(self.task.tools, self.journal)

    def check(self) -> str | None:
        if self.workspaces.settings.style != "native":
            raise UserError("task.tools.style: a workspace's tools are called only as `native`.")
        if not 0 < self.limits.full_reward <= 1:
            raise UserError("verify.full_reward: a checker's score is above 0 and at most 1.")
        require_shell()
        return super().check()

    def prove(self, problem: Problem) -> str | None:
        try:
            task = task_of(problem)
        except ValueError as error:
            return str(error)
        settings = self.workspaces.settings
        what = ("proof", self.version, problem.question, problem.spec)
        fault = self.workspaces.once(what, lambda: prove(task, problem.question, settings))
        name = json.loads(problem.meta).get("task")
        return fault and (f"{name}: {fault}" if name else str(fault))

    def tools(self) -> Sequence[Tool]:
        return [WorkspaceTool(name, self.workspaces) for name in TOOLS]

    def judge(self, problem: Problem, episode: Episode) -> Ruling:
        task, calls = task_of(problem), used_in(episode.exchanges)
        offered = {tool.declaration["function"]["name"] for tool in self.offered()}
        files = task.files
        for (call, recorded), effect in zip(
            calls, self.workspaces.replay(task, calls), strict=True
        ):
            foreign = call.name not in offered and not (call.name is None or is_failure(recorded))
            if foreign or not self.workspaces.agrees(effect, recorded):
                why = f"The files cannot be restored: a call of {call.name} gives another output."
                return Ruling(Verdict.UNDECIDED, feedback=why)
            files = effect.files
        marks = self.workspaces.marks(task, files)
        verdict = Verdict.CORRECT if marks.reaches(self.limits.full_reward) else Verdict.WRONG
        by = IN_PART if task.rubric else "checker"
        return Ruling(verdict, by=by, score=marks.score, feedback=marks.feedback)

    async def review(self, kit: Kit, problem: Problem, attempt: Attempt) -> Attempt:
        if not attempt.score:
            return attempt
        verdict, score, remark = await self.with_rubric(kit, problem, attempt.turns or ())
        feedback = f"{attempt.feedback or ''} {remark}".strip()
        return replace(attempt, verdict=verdict, score=score, feedback=feedback)

    async def with_rubric(
        self, kit: Kit, problem: Problem, turns: Sequence[Segment]
    ) -> tuple[Verdict, float, str]:
        """The verdict, the score, and what the teacher made of it. Both must find it right."""
        task = task_of(problem)
        files = await off_loop(self.workspaces.files_after, task, used_in(exchanges_of(turns)))
        marks = await off_loop(self.workspaces.marks, task, files)
        passes = marks.reaches(self.limits.full_reward)
        if (mark := await rubric_mark(kit, problem.question, task, files)) is None:
            verdict = Verdict.UNDECIDED if passes else Verdict.WRONG
            return verdict, marks.score, "The teacher gave no mark for the rubric."
        both = Marks((1 - WEIGHT) * marks.score + WEIGHT * mark)
        passes = passes and both.reaches(self.limits.full_reward)
        remark = f"The teacher gave {mark:g} for the rubric."
        return Verdict.CORRECT if passes else Verdict.WRONG, round(both.score, 9), remark
