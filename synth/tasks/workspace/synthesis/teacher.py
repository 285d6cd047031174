"""ClawGym's route: a teacher writes a task from a persona and some operations, and repairs it.

The solution and the checker are written apart, and neither writer ever sees the other's code or
its output. That they agree is the evidence that the request has one right result.
"""

import ast
import json
import random
import re
from dataclasses import dataclass, replace
from importlib.resources import files as resources

from corrigo.storage import spans
from corrigo.storage.readers.rows import Fields
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.table import Json
from corrigo.synth.engines.protocol import Finish, Request
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.code.programs import blocks_in
from corrigo.synth.tasks.code.suite import DEFINITIONS, parsed
from corrigo.synth.tasks.task import chat
from corrigo.synth.tasks.workspace.checker import check, last_words, solve
from corrigo.synth.tasks.workspace.kind import Workspace
from corrigo.synth.tasks.workspace.record import WorkspaceTask
from corrigo.synth.tasks.workspace.synthesis.file_task import FileTask
from corrigo.synth.tools.sandbox.shell import off_loop

PROMPTS = ("synthesise_task", "synthesise_judge", "synthesise_solution", "synthesise_checker")
REPAIRS = 3  # As in ClawGym.
MAX_TOKENS = 4096  # Of its own, for `generate.max_tokens` may be set for one turn of a small model.

_MARKING = resources(__package__).joinpath("check_functions.py").read_text("utf-8")
_PERSONAS = (
    "a school librarian", "a bakery's owner", "a nurse who plans shifts", "a beekeeper",
    "a football coach", "a museum's registrar", "a freelance translator", "a ferry's purser",
    "a laboratory technician", "a wedding planner", "a bookkeeper", "a game developer",
    "a farmer", "a choir's secretary", "a warehouse clerk", "a system administrator",
    "a landlord", "a radio producer", "a field ecologist", "a bicycle mechanic",
)  # fmt: skip
# For each category, the ending of its input files and what may be done with them.
_OPERATIONS = {
    "tables": (".csv", (
        "keep the rows that meet a condition", "add up a column", "sort the rows by a column",
        "remove repeated rows", "count the rows for each value of a column",
        "add a column that is worked out from two others",
    )),
    "json": (".json", (
        "change some values", "rename a key", "pick out the records that meet a condition",
        "find the record with the largest value", "remove a key from each record",
    )),
    "logs": (".log", (
        "pick out the lines of one level", "count the lines for each level",
        "keep the lines within a span of time", "list the distinct names that occur",
    )),
    "text": (".txt", (
        "sort the lines", "replace one word with another", "number the lines",
        "remove repeated lines", "count how often a word occurs",
    )),
}  # fmt: skip
_LABEL = r"^[#*\s]*(?:{})[*\s]*:[*\s]*"
_REQUEST = re.compile(_LABEL.format("request") + r"(.+)", re.I | re.M | re.S)
_FILE = re.compile(
    _LABEL.format(r"(?:input )?file(?: ?\d| ?name)?")
    + r"[`<\"']?(?P<name>[^\s`<>*\"']+)[^\n]*\n(?:[^\n`]{0,40}\n){0,2}?"
    r"[ \t]*(?P<fence>```+)[^\n]*\n(?P<text>.*?)^[ \t]*(?P=fence)",
    re.I | re.M | re.S,
)


class Unfit(Exception):
    """Why a task is given up."""


@dataclass(frozen=True)
class _Writer:
    kit: Kit
    number: int

    async def ask(self, template: str, retry: int = 0, **values: object) -> str:
        assert self.kit.teacher is not None
        sampling = replace(self.kit.sampling, max_tokens=MAX_TOKENS)
        if is_verdict := template == "synthesise_judge":
            sampling = replace(sampling, temperature=0, max_tokens=16)
        messages = chat(self.kit.prompts.render(template, **values))
        request = Request(
            messages=messages, sampling=sampling, purpose=template, sample=self.number, retry=retry
        )
        reply = await self.kit.teacher.complete(request)
        text = spans.after_thought(reply.text).strip()
        # What a model goes on to say after its last block is not needed.
        is_whole = is_verdict or (text.count("```") > 1 and not text.count("```") % 2)
        if reply.finish is Finish.LENGTH and not is_whole:
            raise Unfit(f"the teacher's reply runs past {MAX_TOKENS} tokens")
        return text

    async def code(self, template: str, retry: int = 0, **values: object) -> str:
        reply = await self.ask(template, retry, **{"draft": None, "fault": None, **values})
        return next((block["code"] for block in blocks_in(reply)), reply).strip()


async def write_task(kit: Kit, seed: int, number: int) -> Fields:
    """The row of a task that has passed the proof. Raises `Unfit` if there is none."""
    draw, writer = random.Random(f"{seed} {number}"), _Writer(kit, number)
    category = draw.choice([*_OPERATIONS])
    ending, choices = _OPERATIONS[category]
    brief = {
        "persona": draw.choice(_PERSONAS),
        "operations": draw.sample(choices, draw.randint(1, 2)),
    }
    request, files = _read_task(await writer.ask("synthesise_task", 0, ending=ending, **brief))
    shown = "\n\n".join([request, *(f"{name}:\n```\n{text}```" for name, text in files.items())])
    verdict = await writer.ask("synthesise_judge", task=shown)
    if refusal := re.match(r"\W*(impossible|leaked)", verdict, re.I):
        raise Unfit(f"the teacher calls its own task {refusal[1].lower()}")
    draft = FileTask(request, files, "", "", {"category": category, **brief})
    parts = ("synthesise_solution", "synthesise_checker")
    code, name = {parts[0]: await writer.code(parts[0], task=shown), parts[1]: ""}, f"task_{number}"
    for repairs in range(REPAIRS + 1):
        row, blamed, fault = await off_loop(_tried, kit, draft, *code.values(), name)
        if blamed == _CHECKER and not code[parts[1]]:  # It is paid for only once a solution runs.
            code[parts[1]] = await writer.code(parts[1], task=shown)
            row, blamed, fault = await off_loop(_tried, kit, draft, *code.values(), name)
        if not fault:
            return row
        if repairs < REPAIRS:
            part = parts[blamed[repairs % len(blamed)]]
            code[part] = await writer.code(
                part, repairs + 1, task=shown, draft=code[part], fault=fault
            )
    raise Unfit(f"after {REPAIRS} repairs, {fault}")


def _read_task(reply: str) -> tuple[str, dict[str, str]]:
    found = list(_FILE.finditer(reply))
    if not found or not (request := _REQUEST.search(reply[: found[0].start()])):
        raise Unfit("the teacher's reply lacks `Request:`, or `File:` with a block")
    files = {file["name"].removeprefix("./"): file["text"] for file in found}
    return request[1].strip(), files


_SOLUTION, _CHECKER, _EITHER = (0,), (1,), (1, 0)


def _tried(
    kit: Kit, draft: FileTask, script: str, functions: str, name: str
) -> tuple[Fields, tuple[int, ...], str | None]:
    """The task's row, the parts that may be at fault, and the fault."""
    kind = kit.kind
    assert isinstance(kind, Workspace)
    once, settings = kind.workspaces.once, kind.workspaces.settings
    solution = f"python3 - <<'END_OF_SOLUTION'\n{script}\nEND_OF_SOLUTION\n"

    def made(checker: str) -> tuple[Fields, WorkspaceTask]:
        try:
            row = replace(draft, checker=checker, solution=solution).row(name)
            return row, WorkspaceTask.from_spec(row)
        except ValueError as fault:
            raise Unfit(str(fault)) from None

    def run_solution() -> tuple[str | None, list[str]]:
        done = solve(task, task.files, settings)
        if done.fault or done.status:
            return f"the solution fails: {last_words(done)}", []
        kept = [path for path in draft.files if done.files.get(path, 0) == task.files.get(path)]
        return "the solution changes no file" if done.files == task.files else None, kept

    def disagrees() -> bool:
        before, after = (
            check(task, files, settings)
            for files in (task.files, solve(task, task.files, settings).files)
        )
        return not (before.score or after.fault or after.reaches())

    row, task = made("")
    fault, kept = once(("written solution", dict(draft.files), solution), run_solution)
    if fault:
        return row, _SOLUTION, fault
    if (checker := _checker(functions, {path: draft.files[path] for path in kept})) is None:
        return row, _CHECKER, "the checker is not valid Python with a `check_` function"
    row, task = made(checker)
    spec = {key: row[key] for key in (*kind.spec, *kind.optional) if row.get(key)}
    stored = Json(json.dumps(spec, sort_keys=True))
    problem = Problem(id="", question=draft.request, answer="", spec=stored, source="")
    if (fault := kind.prove(problem)) and once(("written disagreement", stored), disagrees):
        return row, _EITHER, fault
    return row, _CHECKER, fault


def _checker(functions: str, kept: dict[str, str]) -> str | None:
    """Without the calls by which a model tries its functions out, or does the task itself."""
    tree = parsed(functions)
    allowed = (*DEFINITIONS, ast.Import, ast.ImportFrom, ast.Assign)
    body: list[ast.stmt] = [node for node in tree.body if isinstance(node, allowed)] if tree else []
    if not any(getattr(node, "name", "").startswith("check_") for node in body):
        return None
    lines = ast.unparse(ast.Module(body, [])).split("\n")
    return (
        f"{_MARKING}\n\nmain(\n{json.dumps(lines, indent=1, ensure_ascii=False)},\n{kept!r},\n)\n"
    )
