"""Prove a checker before a token is spent on its task.

ClawGym asks that a checker runs and gives the untouched inputs 0. Here it must also give the same
marks twice and, where there is a solution, full marks to that and less to damaged copies of it.
"""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from string import ascii_letters, ascii_lowercase, ascii_uppercase, digits

from corrigo.storage.folders import Files
from corrigo.synth.tasks.workspace.checker import Marks, check, last_words, solve
from corrigo.synth.tasks.workspace.record import WorkspaceTask
from corrigo.synth.tools.settings import ToolSettings

_UNDONE = 4
_OTHER_DIGITS = str.maketrans(digits, "2345678912")
_OTHER_LETTERS = str.maketrans(
    ascii_letters,
    "".join(letters[7:] + letters[:7] for letters in (ascii_lowercase, ascii_uppercase)),
)
# In prose and in programs, a number may well be beside the point.
_DATA = (".csv", ".tsv", ".json", ".jsonl", ".txt")
# A JSON key, which is kept, or else a string or a number.
_JSON_VALUE = re.compile(r'"(?:[^"\\]|\\.)*"(?P<key>\s*:)?|\d+')


def prove(task: WorkspaceTask, request: str, settings: ToolSettings) -> str | None:
    """Why the checker cannot be trusted, or None if it can. It blocks: see `off_loop`."""

    def marks(*states: Files) -> list[Marks]:
        with ThreadPoolExecutor() as threads:
            return list(threads.map(lambda files: check(task, files, settings), states))

    untouched = marks(task.files, task.files)
    if fault := _unsteady(untouched, "the untouched inputs"):
        return fault
    if (first := untouched[0]).score:
        why = f", for {first.earned}" if first.parts else ""
        return f"the checker gives the untouched inputs {first.score:.3g}{why}"
    if not task.solution:
        return None
    done = solve(task, task.files, settings)
    if done.fault or done.status:
        return f"the solution fails: {last_words(done)}"
    solved = marks(done.files, done.files)
    if fault := _unsteady(solved, "the solution"):
        return fault
    if not (first := solved[0]).reaches():
        return (
            f"the checker gives the solution only {first.score:.3g}. {first.feedback or ''}".strip()
        )
    copies = dict(damaged(task.files, done.files, request))
    for harm, given in zip(copies, marks(*copies.values()), strict=True):
        if given.reaches():
            return f"the checker gives full marks to the solution with {harm}"
    return None


def damaged(before: Files, after: Files, request: str) -> Iterator[tuple[str, Files]]:
    """Wrong copies of a solution's files, each with what was done to it.

    A solution may leave a script or a log that nobody asked for. So all that it wrote is damaged
    at once, and a single file only where the request names it.
    """
    written = {
        name: file
        for name, file in after.items()
        if file.is_regular and file.data and (name not in before or before[name].data != file.data)
    }
    old_lines = {line for file in before.values() for line in file.text.splitlines()}
    harms: dict[str, Callable[[str, str], str]] = {
        "its files emptied": lambda name, text: "",
        "other words and numbers in its files": _reworded,
        "other numbers in its files": lambda name, text: _renumbered(name, text, old_lines),
    }
    named = {name for name in before.keys() | after.keys() if name.rpartition("/")[2] in request}
    seen = [after]
    for harm, change in harms.items():
        copy = dict(after)
        for name, file in written.items():
            if (text := change(name, file.text)) != file.text:
                copy[name] = replace(file, data=text.encode())
        if copy not in seen and any(
            copy[name] != after[name] for name in named & {*written} or written
        ):
            seen.append(copy)
            yield harm, copy
    removed = {name for name, file in before.items() if name not in after and file.is_regular}
    for name in sorted(named & (removed | written.keys()))[:_UNDONE]:
        copy = {other: file for other, file in after.items() if other != name}
        parent = name.rpartition("/")[0]
        if name in before and (not parent or (parent in after and after[parent].is_folder)):
            yield f"{name} left as it was", copy | {name: before[name]}
        elif name in after:
            yield f"{name} missing", copy


def _unsteady(twice: list[Marks], what: str) -> str | None:
    first, second = twice
    if fault := first.fault or second.fault:
        return f"on {what}, the checker {fault}"
    if first != second:
        return f"the checker marks {what} differently each time"
    return None


def _reworded(name: str, text: str) -> str:
    """JSON still parses and has its keys, and a table keeps its header."""

    def other(words: str) -> str:
        return words.translate(_OTHER_DIGITS).translate(_OTHER_LETTERS)

    def value(found: re.Match[str]) -> str:
        if found["key"] or "\\" in found[0]:
            return found[0]
        return other(found[0])

    if name.endswith((".json", ".jsonl")):
        return _JSON_VALUE.sub(value, text)
    head, _, rest = text.partition("\n")
    return f"{head}\n{other(rest)}" if name.endswith((".csv", ".tsv")) and rest else other(text)


def _renumbered(name: str, text: str, old_lines: set[str]) -> str:
    return "".join(
        line if line.rstrip("\r\n") in old_lines or not name.endswith(_DATA) else _shifted(line)
        for line in text.splitlines(keepends=True)
    )


def _shifted(line: str) -> str:
    return re.sub(r"(?<!\w)\d+(?!\w)", lambda found: found[0].translate(_OTHER_DIGITS), line)
