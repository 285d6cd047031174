"""The tests' process. It reads a job from standard input, and writes a line for each event."""

import ctypes
import json
import math
import os
import re
import reprlib
import sys
import types
from typing import Any

from corrigo.synth.tasks.code.harness.link import Gone, Link, Met, Remote
from corrigo.synth.tasks.code.harness.program import serve

_SET_DUMPABLE = 4
_TOLERANCE = 1e-6
_SHOWN = 300
_BRIEFLY = reprlib.Repr()
vars(_BRIEFLY).update(dict.fromkeys(("maxlist", "maxtuple", "maxset", "maxdict"), 24))
vars(_BRIEFLY).update(dict.fromkeys(("maxstring", "maxother", "maxlong"), _SHOWN))


class Session:
    def __init__(self) -> None:
        # Or the program could read this process, and write its report, through /proc.
        if ctypes.CDLL(None).prctl(_SET_DUMPABLE, 0, 0, 0, 0):
            raise OSError("the tests cannot be hidden from the program")
        sys.set_int_max_str_digits(0)
        (requests, asking), (replies, replying) = os.pipe(), os.pipe()
        nothing = os.open(os.devnull, os.O_RDWR)
        if not os.fork():
            for descriptor in range(3):
                os.dup2(nothing, descriptor)
            os.close(asking)
            os.close(replies)
            serve(requests, replying)
        os.close(requests)
        os.close(replying)
        self.job = json.load(sys.stdin)
        self._report = os.dup(1)
        for descriptor in range(3):
            os.dup2(nothing, descriptor)
        self.link = Link(open(replies), open(asking, "w"))  # noqa: SIM115
        self.module = types.ModuleType("test_solution")
        self._sources: dict[str, str] = {}

    def execute(self, source: str) -> None:
        name = f"<test {len(self._sources)}>"
        self._sources[name] = source
        exec(compile(source, name, "exec"), vars(self.module))

    def tell(self, event: str, test: object = None, **more: object) -> None:
        os.write(self._report, json.dumps({"event": event, "test": test, **more}).encode() + b"\n")

    def start(self, test: object) -> None:
        self.link.last_call = None
        self.tell("start", test)

    def finish(self, test: object, error: BaseException | None) -> bool:
        """Whether it passed. A test that swallows every exception has not, if the program ended."""
        if self.link.gone or isinstance(error, SystemExit | Gone):
            self.tell("fail", test, error=["SystemExit", "", None])
        elif error is None:
            self.tell("pass", test)
        elif "wording" in vars(error):  # It crossed from the program.
            raised = [type(error).__name__, str(vars(error)["wording"])[:_SHOWN]]
            self.tell(
                "fail", test, error=[*raised, vars(error).get("program_line")], **self._where(error)
            )
        else:
            noted = "" if isinstance(error, AssertionError) else f"{type(error).__name__}: {error}"
            self.tell("fail", test, note=noted[:_SHOWN], **self._where(error))
        return error is None and not self.link.gone

    def _where(self, error: BaseException) -> dict[str, object]:
        """The tests' own lines in the traceback, and the last call to the program."""
        lines, step = [], error.__traceback__
        while step:
            if source := self._sources.get(step.tb_frame.f_code.co_filename):
                lines.append(source.split("\n")[step.tb_lineno - 1].strip()[:_SHOWN])
            step = step.tb_next
        return {"lines": lines[:8], **self._call()}

    def _call(self) -> dict[str, str]:
        """The last call that the test made to the program, and its result."""
        try:
            function, sent, result = self.link.last_call  # type: ignore[misc]
            arguments, named = self.link.decode(sent, Met())
            given = [*map(_BRIEFLY.repr, arguments)]
            given += [f"{key}={_BRIEFLY.repr(value)}" for key, value in named.items()]
            call = f"{function.__name__}({', '.join(given)})"
            return {"call": call[:_SHOWN], "result": _BRIEFLY.repr(result)[:_SHOWN]}
        except BaseException:
            return {}

    def _program(self, name: str, *arguments: str) -> Any:
        root: Any = Remote(self.link, 0)
        try:
            return root[name](*arguments)
        finally:
            self.link.last_call = None

    def load(self) -> bool:
        """Give the tests the program's definitions that they ask for, and no others."""
        job = self.job
        try:
            program = self._program("load", job["prelude"], job["program"])
            if missing := [name for name in job["names"] if not hasattr(program, name)]:
                self.tell("fail", missing=missing[0])
                return False
            found = {name: getattr(program, name) for name in job["names"]}
        except BaseException as error:
            return self.finish(None, error)
        stand_in = _StandIn("solution")
        vars(stand_in).update(found, __all__=job["free"], __program__=program)
        sys.modules["test_solution"] = self.module
        for name in job["modules"]:
            while name:  # The program stands for the packages above it too.
                sys.modules[name] = stand_in
                name, _, inner = name.rpartition(".")
                vars(stand_in).update({inner: stand_in} if name and inner not in found else {})
        exec(job["prelude"], vars(self.module))
        vars(self.module).update({name: found[name] for name in job["free"]})
        return True

    def run_statements(self) -> None:
        for index, (source, is_test) in enumerate(self.job["statements"]):
            self.start(index)
            try:
                self.execute(source)
            except BaseException as error:
                self.finish(index, error)
                if not is_test or self.link.gone:
                    return
            else:
                if is_test:
                    self.finish(index, None)

    def run_pairs(self) -> None:
        for index, (given, wanted) in enumerate(self.job["pairs"]):
            self.start(index)
            try:
                output, ending = self._program("run", self.job["program"], given)
                if ending:
                    self.tell("fail", index, error=[ending[0], ending[1][:_SHOWN], ending[2]])
                elif _same_output(output, wanted):
                    self.tell("pass", index)
                else:
                    self.tell("fail", index, printed=output[:_SHOWN])
            except BaseException as error:
                self.finish(index, error)
                return


class _StandIn(types.ModuleType):
    """The program as a module. What a test patches in it is patched in the program too."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(vars(self)["__program__"], name)

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self)[name] = value
        setattr(vars(self)["__program__"], name, value)


def _same_output(printed: str, wanted: str) -> bool:
    """Line by line and word by word. A line's indent counts, for it may be part of a drawing."""
    given, right = (
        [re.findall(r"^\s*\S+|\S+", line) for line in text.strip().splitlines() if line.strip()]
        for text in (printed, wanted)
    )
    return [*map(len, given)] == [*map(len, right)] and all(
        all(map(_same_word, *lines)) for lines in zip(given, right, strict=True)
    )


def _same_word(given: str, right: str) -> bool:
    """Only a long decimal is approximate. A price or a version is to be printed as it is."""
    if given == right or "." not in right or not re.search(r"\.\d{6}", f"{given} {right}"):
        return given == right
    try:
        return math.isclose(float(given), float(right), rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
    except ValueError:
        return False


def main() -> None:
    session = Session()
    session.tell("start")
    if session.job["pairs"]:
        session.run_pairs()
    elif session.load():
        if session.job["pytest"]:
            sys.modules["corrigo.synth.tasks.code.harness.under_pytest"].run(session)
        else:
            session.run_statements()
    session.tell("end")
    os._exit(0)
