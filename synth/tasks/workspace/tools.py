"""The workspace's tools, and the files as any calls leave them.

No folder is kept between calls. A command is run once on any one set of files, and its output is
journaled together with its changes. So the files after any turn can be had again, as they were,
even if the command would now do something else.
"""

import hashlib
import json
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from corrigo.storage.folders import Files, from_json, to_json
from corrigo.storage.ids import digest
from corrigo.storage.journal import Journal
from corrigo.storage.readers.mending import storable
from corrigo.storage.records.problems import Problem
from corrigo.synth.tasks.episode import NO_CALLS_LEFT
from corrigo.synth.tasks.workspace import file_tools
from corrigo.synth.tasks.workspace.checker import Marks, check, solve
from corrigo.synth.tasks.workspace.record import WorkspaceTask, task_of
from corrigo.synth.tools.calls import Call
from corrigo.synth.tools.failures import SUCCEEDED, is_failure
from corrigo.synth.tools.sandbox.shell import off_loop, run_shell
from corrigo.synth.tools.settings import ToolSettings
from corrigo.synth.tools.toolbox import Used, shown

SHELL = "shell"
# Each tool's description, and its arguments. Small models pay for every token of these, and
# invent a /path/to/ for an argument that is called `path`.
TOOLS = {
    SHELL: ("Run a bash command in the folder.", ("command",)),
    "list_files": ("List the files.", ()),
    "read_file": ("Read a text file.", ("filename",)),
    "write_file": ("Create a file with the given content.", ("filename", "content")),
    "edit_file": ("Replace a piece of text in a file.", ("filename", "old_text", "new_text")),
}
_REMEMBERED = 1024


class Effect(NamedTuple):
    """What came of one call."""

    output: str
    files: Files
    failed: bool = False


class Workspaces:
    """Safe to share between threads. Its methods block: see `off_loop`."""

    def __init__(self, settings: ToolSettings, journal: Journal | None) -> None:
        self.settings, self._journal = settings, journal
        self._recent: OrderedDict[str, str] = OrderedDict()
        self._lock = threading.Lock()

    def replay(self, task: WorkspaceTask, calls: Sequence[Used]) -> Iterator[Effect]:
        files = task.files
        for call, recorded in calls:
            was_run = call.name in TOOLS and not recorded.startswith(NO_CALLS_LEFT)
            effect = self.apply(task, files, call) if was_run else Effect("", files, failed=True)
            output, files = storable(effect.output), effect.files
            # A log that is read may itself be full of errors.
            if not effect.failed and is_failure(output):
                output = f"{output.rstrip()}\n{SUCCEEDED}"
            yield effect._replace(output=output)

    def files_after(self, task: WorkspaceTask, calls: Sequence[Used]) -> Files:
        return [task.files, *(effect.files for effect in self.replay(task, calls))][-1]

    def agrees(self, effect: Effect, recorded: str) -> bool:
        """Whether a call gave, when it was replayed, what the trace says that it gave."""
        replayed = shown(effect.output, self.settings.output_characters)
        return recorded.strip().startswith(replayed.strip())

    def apply(self, task: WorkspaceTask, files: Files, call: Call) -> Effect:
        try:
            arguments = _arguments(call)
            if call.name != SHELL:
                return Effect(*getattr(file_tools, str(call.name))(files, task.workdir, *arguments))
        except (OSError, TypeError, ValueError) as error:
            message = getattr(error, "strerror", None) or error
            return Effect(f"{type(error).__name__}: {message}", files, failed=True)
        return self._run(arguments[0], files, task.workdir)

    def marks(self, task: WorkspaceTask, files: Files) -> Marks:
        key = ("check", _digest(task.checker), task.workdir, _digest(files))
        return Marks(**self.once(key, lambda: vars(check(task, files, self.settings))))

    def solved(self, task: WorkspaceTask, files: Files) -> Files:
        """What the task's solution makes of these files."""
        key = ("solve", _digest(task.solution), task.workdir, _digest(files))
        changes = self.once(key, lambda: _changes(files, solve(task, files, self.settings).files))
        return _changed(files, changes)

    def once(self, what: Sequence[object], work: Callable[[], Any]) -> Any:
        """The result of the first time that this was done."""
        key = digest("workspace", self.settings.seconds, self.settings.memory_mb, *what)
        if (found := self._first(key)) is None:
            # As text, since a file's name need not be Unicode.
            result = json.dumps(work())
            with self._lock:
                if self._journal:
                    self._journal.put(key, result)
                elif len(self._recent) >= _REMEMBERED:
                    self._recent.popitem(last=False)
                found = self._first(key) or self._recent.setdefault(key, result)
        return json.loads(found)

    def _first(self, key: str) -> str | None:
        return next(iter(self._journal.get(key)), None) if self._journal else self._recent.get(key)

    def _run(self, command: str, files: Files, root: str) -> Effect:
        def run() -> dict[str, Any]:
            done = run_shell(command, files, self.settings, root=root, merge=True)
            ending = done.fault and f"{done.fault} It was stopped, and no file has changed."
            ending = ending or (f"Exit status {done.status}." if done.status else "")
            return {
                "output": f"{done.output.rstrip()}\n{ending}".strip("\n"),
                "failed": bool(ending),
                **_changes(files, done.files),
            }

        done = self.once((SHELL, command, root, _digest(files)), run)
        after = _changed(files, done)
        return Effect(done["output"] or _receipt(files, after), after, done["failed"])


@dataclass(frozen=True)
class WorkspaceTool:
    name: str
    workspaces: Workspaces

    @property
    def declaration(self) -> dict[str, Any]:
        description, names = TOOLS[self.name]
        properties = {name: {"type": "string"} for name in names}
        parameters = {"type": "object", "properties": properties, "required": list(names)}
        function = {"name": self.name, "description": description, "parameters": parameters}
        return {"type": "function", "function": function}

    async def run(self, call: Call, earlier: Sequence[Used], problem: Problem) -> str:
        effects = self.workspaces.replay(task_of(problem), [*earlier, (call, "")])
        last: Effect = (await off_loop(list, effects))[-1]
        return last.output


def _arguments(call: Call) -> list[str]:
    names = TOOLS[str(call.name)][1]
    given = {name: value for name, value in call.arguments.items() if value is not None}
    if call.name == "list_files":
        return []
    if given.keys() != set(names) or not all(isinstance(given[name], str) for name in names):
        raise TypeError(f"{call.name} takes these arguments, as strings: {', '.join(names)}.")
    return [given[name] for name in names]


def _receipt(before: Files, after: Files) -> str:
    """For a command that prints nothing. Told nothing, a small model runs it again."""
    names = {
        "Created": [name for name in after if name not in before],
        "Changed": [name for name in after if before.get(name, after[name]) != after[name]],
        "Removed": [name for name in before if name not in after],
    }
    said = [f"{verb} {', '.join(some)}." for verb, some in names.items() if some]
    return " ".join(said) or "The command printed nothing, and changed no file."


def _changes(before: Files, after: Files) -> dict[str, Any]:
    changed = {name: file for name, file in after.items() if before.get(name) != file}
    return {"changed": to_json(changed), "removed": sorted(before.keys() - after.keys())}


def _changed(before: Files, changes: dict[str, Any]) -> Files:
    left = {name: before[name] for name in before.keys() - set(changes["removed"])}
    return dict(sorted((left | from_json(changes["changed"])).items()))


def _digest(files: Files) -> str:
    return digest([(n, f.mode, hashlib.sha256(f.data).hexdigest()) for n, f in files.items()])
