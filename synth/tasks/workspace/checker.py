"""Run a task's checker on some files, in a sandbox that the agent never had."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files as resources
from typing import Any

from corrigo.storage.folders import LINK, File, Files, resolve
from corrigo.storage.readers.mending import storable
from corrigo.synth.tasks.workspace.record import SOLVE, WorkspaceTask
from corrigo.synth.tasks.workspace.scores import read_scores
from corrigo.synth.tools.sandbox.bubblewrap import shell_environment
from corrigo.synth.tools.sandbox.shell import Outcome, run_shell
from corrigo.synth.tools.settings import ToolSettings

CHECK_RUNNER = resources(__package__).joinpath("check_runner.py").read_text("utf-8")
# A checker may run the agent's programs several times over.
_LEAST_SECONDS = 20
_ROUNDING = 1e-9
_NAMED = 8
_HARBOR = (
    "mkdir /logs/verifier; bash /tests/test.sh >&2; cd /logs/verifier\n"
    "if [ -f reward.json ]; then cat reward.json; else cat reward.txt; fi"
)
# Under PYTHONSAFEPATH, a json.py or pytest.py of the agent's cannot stand in for the real one.
# This gives back the folder that Python would have searched first, to be searched last.
_LAST_ON_THE_PATH = """import os, sys
sys.path.append(os.path.dirname(os.path.abspath(sys.argv[0])))
"""


@dataclass(frozen=True)
class Marks:
    score: float = 0.0
    parts: Mapping[str, float] = field(default_factory=dict)
    """The named scores, of which `score` is the mean."""
    fault: str | None = None
    """Why the checker gave no score."""

    def reaches(self, score: float = 1.0) -> bool:
        return self.score >= score - _ROUNDING

    @property
    def feedback(self) -> str | None:
        if self.fault:
            return f"The checker {self.fault}"
        missed = [name for name, score in self.parts.items() if score < 1]
        return f"Checks not met: {_listed(missed)}." if missed else None

    @property
    def earned(self) -> str:
        return _listed([name for name, score in self.parts.items() if score > 0])


def check(task: WorkspaceTask, files: Files, settings: ToolSettings) -> Marks:
    command, how = _launch(task)
    hidden = "reward" if task.entry == "reward.sh" else None
    left = _contained(files, task.workdir, hidden)
    done = run_shell(command, left, _patient(settings), root=task.workdir, keep=False, **how)
    if done.fault or done.status:
        return Marks(fault=f"failed: {last_words(done)}")
    try:
        return Marks(*read_scores(done.output, "reward" if task.entry == "test.sh" else None))
    except ValueError as fault:
        return Marks(fault=str(fault))


def solve(task: WorkspaceTask, files: Files, settings: ToolSettings) -> Outcome:
    command, shown = f"bash /solution/{SOLVE}", {"/solution": task.solution}
    return run_shell(command, files, _patient(settings), root=task.workdir, read_only=shown)


def last_words(done: Outcome) -> str:
    said = done.errors.strip().rpartition("\n")[2][:200]
    return done.fault or said or f"exit status {done.status}"


def _launch(task: WorkspaceTask) -> tuple[str, dict[str, Any]]:
    if task.entry == "check.py":
        helpers = {name: file for name, file in task.checker.items() if name != task.entry}
        command = f"exec python3 -P -c {shlex.quote(CHECK_RUNNER)} /checker/check.py {task.workdir}"
        return command, {"stdin": task.checker[task.entry].text, "read_only": {"/checker": helpers}}
    path = f"/checker:{shell_environment()['PYTHONPATH']}"
    how: dict[str, Any] = {"environment": {"PYTHONSAFEPATH": "1", "PYTHONPATH": path}}
    shown = {"/checker": {"sitecustomize.py": _LAST_ON_THE_PATH}}
    if task.entry == "test.sh":
        return _HARBOR, how | {"read_only": {**shown, "/tests": task.checker}, "scratch": ["/logs"]}
    place = f"{task.workdir}/reward"
    return f"bash {place}/reward.sh", how | {"read_only": {**shown, place: task.checker}}


def _contained(files: Files, root: str, hidden: str | None) -> Files:
    """A link that leads outside now leads nowhere, or it could name the checker's own answers."""

    def escapes(name: str) -> bool:
        try:
            return resolve(files, name, root).partition("/")[0] == hidden
        except OSError:
            return True

    return {
        name: File(b"/nowhere", LINK) if file.is_link and escapes(name) else file
        for name, file in files.items()
        if name.partition("/")[0] != hidden
    }


def _patient(settings: ToolSettings) -> ToolSettings:
    return settings.model_copy(update={"seconds": max(settings.seconds, _LEAST_SECONDS)})


def _listed(names: list[str]) -> str:
    more = [f"and {len(names) - _NAMED} more"] * (len(names) > _NAMED)
    return storable(", ".join([name[:80] for name in names[:_NAMED]] + more))
