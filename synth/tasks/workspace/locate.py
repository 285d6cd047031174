"""The `evidence` locator: the first turn that the files and the outputs show to be wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from corrigo.storage.folders import Files
from corrigo.storage.readers.mending import storable
from corrigo.synth.diagnosis.locator import Finding, Locator, Sign, WrongAttempt
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.trace import Exchange, exchanges_of
from corrigo.synth.tasks.workspace.record import WorkspaceTask, task_of
from corrigo.synth.tasks.workspace.tools import SHELL, Effect, Workspaces
from corrigo.synth.tools.calls import Call
from corrigo.synth.tools.sandbox.shell import off_loop
from corrigo.synth.tools.toolbox import used_in

ERROR_TYPES = {
    "failed_call": "makes a call that fails, and never mends it",
    "repeated_call": "makes the same call again, on the same files",
    "lost_input": "overwrites or removes what the task still needs",
    "unread_input": "writes a result without having read what it depends on",
    "wrong_change": "writes something other than what was asked for",
    "early_stop": "stops, or reports success, before the work is done",
}
# For each kind of evidence, the findings that named the first wrong turn and all that were made.
# `python -m benchmarks.workspace_diagnosis` prints it.
RECORD = {
    "failed call, never mended": (23, 23),
    "failed command, never mended": (5, 5),
    "full marks out of reach": (8, 8),
    "repeated call": (3, 3),
    "stop after some changes": (1, 2),
    "stop with no file changed": (0, 2),
    "stray file": (2, 2),
    "wrong contents": (16, 18),
    "wrong edit": (5, 5),
}
_LOOKS = ("list_files", "read_file")
_FILES_TRIED = 8


@dataclass(frozen=True)
class _Move:
    """One call, with the files before it."""

    turn: int
    call: Call
    before: Files
    effect: Effect

    @cached_property
    def changed(self) -> list[str]:
        before, after = self.before, self.effect.files
        return sorted(name for name in {*before, *after} if before.get(name) != after.get(name))


def first_wrong_turn(
    workspaces: Workspaces, task: WorkspaceTask, request: str, trace: Sequence[Exchange]
) -> Finding | None:
    """None if the checker finds nothing wrong. It blocks: see `off_loop`."""
    moves, files = [], task.files
    calls = [(turn, call) for turn, exchange in enumerate(trace) for call in exchange.calls]
    for (turn, call), effect in zip(calls, workspaces.replay(task, used_in(trace)), strict=True):
        moves.append(_Move(turn, call, files, effect))
        files = effect.files
    if workspaces.marks(task, files).reaches():
        return None
    signs = [
        *_of_lost_inputs(workspaces, task, moves),
        *_of_calls(moves),
        *_of_writing(workspaces, task, request, moves),
        _of_stopping(task, moves, max(len(trace) - 1, 0)),
    ]
    sign = min(signs, key=lambda one: one.turn)
    sign = replace(sign, explanation=storable(sign.explanation))
    return sign.finding(RECORD, sign.kind.capitalize())


def _of_calls(moves: Sequence[_Move]) -> Iterator[Sign]:
    for index, move in enumerate(moves):
        if move.effect.failed and not any(_mends(later, move) for later in moves[index + 1 :]):
            # A command may be meant to fail, as when it shows the bug that is to be fixed.
            kind = "failed command" if move.call.name == SHELL else "failed call"
            yield Sign(move.turn, f"{kind}, never mended", "failed_call", "That call failed.")
        elif any(_repeats(move, earlier) for earlier in moves[:index]):
            text = "I had already made that call, and nothing has changed since."
            yield Sign(move.turn, "repeated call", "repeated_call", text)


def _mends(later: _Move, failed: _Move) -> bool:
    if later.effect.failed:
        return False
    if failed.call.name in _LOOKS:
        return later.call.name in (failed.call.name, "read_file", SHELL)
    return bool(later.changed) or _program(later.call) == _program(failed.call)


def _program(call: Call) -> list[str | None]:
    return [call.name, *str(call.arguments.get("command", "")).split()[:1]]


def _repeats(move: _Move, earlier: _Move) -> bool:
    one, other = (
        [m.call.name, *(str(v).strip() for v in m.call.arguments.values())] for m in (move, earlier)
    )
    return one == other and move.before == earlier.before


def _of_lost_inputs(
    workspaces: Workspaces, task: WorkspaceTask, moves: Sequence[_Move]
) -> Iterator[Sign]:
    """A turn after which the solution can never again earn full marks.

    A solution may also fail on work that is half done. So the turn must earn nothing, and leave
    no copy of some lines of an input that the agent has not seen.
    """

    def is_reachable(files: Files) -> bool:
        return workspaces.marks(task, workspaces.solved(task, files)).reaches()

    for index, move in enumerate(moves):
        seen = "\n".join(earlier.effect.output for earlier in moves[: index + 1])
        left = "\n".join(file.text for file in move.effect.files.values())
        lost = [
            name
            for name in move.changed
            if name in task.files
            and move.call.name != "edit_file"
            and any(line not in seen and line not in left for line in _lines(task.files, name))
        ]
        if not lost or workspaces.marks(task, move.effect.files).score > (
            workspaces.marks(task, move.before).score
        ):
            continue
        if not (task.solution and any(is_reachable(one.effect.files) for one in moves[index:])):
            kind = "full marks out of reach" if task.solution else "input lost unread"
            text = f"That wiped out what was in {lost[0]}, which I had not read."
            yield Sign(move.turn, kind, "lost_input", text)
            return


def _lines(files: Files, name: str) -> list[str]:
    return [line.strip() for line in files[name].text.splitlines()]


def _of_writing(
    workspaces: Workspaces, task: WorkspaceTask, request: str, moves: Sequence[_Move]
) -> Iterator[Sign]:
    """The last change to a file that would cost the solution marks, or that serves nothing."""
    if not (task.solution and moves):
        return
    files, solved = moves[-1].effect.files, workspaces.solved(task, task.files)
    writers = {name: index for index, move in enumerate(moves) for name in move.changed}
    written = [
        n for n in writers if n in files and files[n].is_regular and files[n] != solved.get(n)
    ]
    for name in written[:_FILES_TRIED]:
        index = writers[name]
        move, later = moves[index], " ".join(one.call.body for one in moves[index + 1 :])
        if name not in solved:
            # A script or a draft is of use, and a stray file does no harm beside the right ones.
            if (
                name.rpartition("/")[2] not in later
                and name not in request
                and writers.keys().isdisjoint(solved)
            ):
                yield Sign(
                    move.turn, "stray file", "wrong_change", f"The request does not ask for {name}."
                )
            continue
        if (
            not solved[name].is_regular
            or workspaces.marks(task, {**solved, name: files[name]}).reaches()
        ):
            continue
        earlier = " ".join(one.call.body for one in moves[:index] if not one.effect.failed)
        named = (n for n, file in task.files.items() if file.is_regular and n in request)
        unread = next((source for source in named if source not in earlier), None)
        if move.call.name == "write_file" and unread:
            text = f"I wrote {name} without reading {unread}."
            yield Sign(move.turn, "wrong contents", "unread_input", text)
        else:
            # An edit may be the sound first half of the work.
            kind = "wrong edit" if name in task.files else "wrong contents"
            text = f"What that put in {name} is not what was asked for."
            yield Sign(move.turn, kind, "wrong_change", text)


def _of_stopping(task: WorkspaceTask, moves: Sequence[_Move], last: int) -> Sign:
    if not moves:
        text = "I replied without using a tool, so no file has changed."
        return Sign(last, "stop with no call", "early_stop", text)
    if moves[-1].effect.files == task.files:
        text = "No file has changed yet, so the work is not done."
        return Sign(last, "stop with no file changed", "early_stop", text)
    return Sign(last, "stop after some changes", "early_stop", "The work is not done yet.")


async def _locate(kit: Kit, case: WrongAttempt) -> Finding | None:
    assert kit.task.tools is not None
    trace = exchanges_of(case.attempt.turns or ()) or [Exchange(case.attempt.response)]
    if len(trace) != len(case.steps):
        return None  # Its file gave steps of its own, which are not turns.
    workspaces, task = Workspaces(kit.task.tools, kit.journal), task_of(case.problem)
    return await off_loop(first_wrong_turn, workspaces, task, case.question, trace)


LOCATOR = Locator("evidence", _locate, cost=0, basis=lambda _: RECORD)
