"""Run a program's tests in the sandbox, and say what came of it."""

import functools
import json
import marshal
import re
from dataclasses import asdict, dataclass
from importlib.resources import files
from typing import Any

from corrigo.storage.ids import digest
from corrigo.storage.journal import Journal
from corrigo.synth.engines.protocol import RequestFailed
from corrigo.synth.tasks.code.suite import ASSERTION, Suite, parsed
from corrigo.synth.tasks.task import VerifySettings
from corrigo.synth.tools.sandbox.shell import run_shell
from corrigo.synth.tools.settings import ToolSettings

VERSION = "code@2"
ERROR_TYPES = {
    "syntax_error": "writes a program that is not valid Python",
    "missing_definition": "does not define what was asked for, under that name",
    "runtime_error": "writes a program that raises an exception",
    "early_exit": "writes a program that exits before its tests have run",
    "over_limit": "writes a program that takes too much time or memory",
    "wrong_result": "writes a program that runs, and gives a wrong result",
}

_HARNESS = "corrigo.synth.tasks.code.harness"
# With -P, nothing that the program leaves in the folder can be imported.
_COMMAND = """exec python3 -S -P -c '
import marshal, sys
for name, code in marshal.loads(open("/harness/modules", "rb").read()):
    module = sys.modules[name] = type(sys)(name)
    exec(code, vars(module))
module.main()'"""
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_LONGEST_TEST = 600


@dataclass(frozen=True)
class Failure:
    error_type: str
    test: str | None
    """The first test that fails. None if the program does not get as far."""
    outcome: str
    """What the program did instead, as a sentence."""

    @property
    def shown(self) -> str | None:
        return self.test and self.test[:_LONGEST_TEST] + " ..." * (len(self.test) > _LONGEST_TEST)

    @property
    def feedback(self) -> str:
        return f"This test fails:\n{self.shown}\n{self.outcome}" if self.test else self.outcome


@dataclass(frozen=True)
class Result:
    passed: int
    total: int
    failure: Failure | None


def limits_of(verify: VerifySettings) -> ToolSettings:
    return ToolSettings().model_copy(update=verify.model_dump(include={"seconds", "memory_mb"}))


def run_tests(program: str, suite: Suite, limits: ToolSettings, journal: Journal | None) -> Result:
    """It blocks. The journal keeps a run that is near its time limit from changing its verdict."""
    job = json.dumps({**asdict(suite), "tests": None, "program": program})
    key = digest(VERSION, job, limits.seconds, limits.memory_mb)
    if not (held := journal.get(key) if journal else []):
        harness = {"/harness": {"modules": _modules(), "test_solution.py": b""}}
        done = run_shell(_COMMAND, {}, limits, stdin=job, read_only=harness, keep=False)
        if not done.output and not done.fault:
            raise RequestFailed(f"the tests did not start: {done.errors.strip()[-200:]}")
        events = [json.loads(line) for line in done.output.split("\n")[:-1]]
        held = [asdict(_result(events, done.fault, program, suite))]
        if journal:
            journal.put(key, held[0])
    failure = held[0]["failure"]
    return Result(held[0]["passed"], held[0]["total"], failure and Failure(**failure))


@functools.cache
def _modules() -> bytes:
    """Compiled once, for the sandbox's Python is this one. Each needs only those before it."""
    names = ("link", "program", "under_pytest", "tests")
    sources = {name: files(_HARNESS).joinpath(f"{name}.py").read_text("utf-8") for name in names}
    return marshal.dumps([(f"{_HARNESS}.{n}", compile(s, n, "exec")) for n, s in sources.items()])


def _result(events: list[dict[str, Any]], fault: str | None, program: str, suite: Suite) -> Result:
    """Only a run that comes to its end, with a pass and no failure, is clean."""
    passed = sum(event["event"] == "pass" for event in events)
    failed = [event for event in events if event["event"] == "fail"]
    kinds = {event["event"] for event in events}
    if not failed and ("end" not in kinds or "unfinished" in kinds or not passed):
        running = next((e["test"] for e in reversed(events) if e["event"] == "start"), None)
        failed = [{"test": running, "fault": fault, "error": ["SystemExit", "", None]}]
    if not failed:
        return Result(passed, passed, None)
    key = failed[0]["test"]
    test = suite.tests.get(key) or (suite.statements[key][0] if isinstance(key, int) else None)
    test = test and _up_to(test, failed[0].get("lines", []))
    error_type, outcome = _outcome(failed[0], program)
    outcome = _ADDRESS.sub("", outcome).encode(errors="replace").decode()
    total = max(len(suite.tests), passed + len(failed))
    return Result(passed, total, Failure(error_type, test, outcome))


def _up_to(test: str, failing: list[str]) -> str:
    """A test as far as its failing line, less its other asserts, which stay unseen."""
    lines = test.split("\n")
    hits = [n for n, line in enumerate(lines) if line.strip().startswith(tuple(failing))]
    if not hits or lines[hits[-1]].endswith(":"):
        return test
    *before, last = lines[: hits[-1] + 1]
    shorter = "\n".join([*(line for line in before if not ASSERTION.match(line)), last])
    return shorter if parsed(shorter) else test


def _outcome(event: dict[str, Any], program: str) -> tuple[str, str]:
    who = f"`{event['call']}`" if "call" in event else "The program"
    match event:
        case {"fault": str(fault)}:
            return "over_limit", f"The program is stopped: {fault.partition(': ')[2]}"
        case {"missing": name}:
            return "missing_definition", f"The program does not define `{name}`."
        case {"error": ["SystemExit", *_]}:
            return "early_exit", "The program exits before it has finished."
        case {"error": [name, text, number]}:
            lines = dict(enumerate(program.split("\n"), 1))
            line = lines.get(number, "").strip()[:200] if isinstance(number, int) else ""
            is_syntax = name in ("SyntaxError", "IndentationError", "TabError")
            kind = "syntax_error" if is_syntax and "call" not in event else "runtime_error"
            raised = f"{who} raises `{name}{': ' * bool(text)}{text}`"
            kind = "over_limit" if name == "MemoryError" else kind
            return kind, f"{raised} at `{line}`." if line else f"{raised}."
        case {"printed": printed}:
            printed = f"`{printed.strip()}`" if printed.strip() else "nothing"
            return "wrong_result", f"The program prints {printed}."
        case {"result": result}:
            return "wrong_result", f"{who} returns `{result}`."
    return "wrong_result", f"{event.get('note') or 'Its assertion does not hold'}."
