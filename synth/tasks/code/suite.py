"""A problem's tests, from any of the layouts in which they come."""

import ast
import builtins
import json
import re
import sys
import threading
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from importlib.machinery import PathFinder
from typing import Any, TypeGuard

from corrigo.storage.records.problems import Problem
from corrigo.synth.tools.sandbox.bubblewrap import packages

_SETUP = ("test_imports", "test_setup_code")
_TESTS = (
    *("test", "tests", "test_list", "test_code", "test_cases", "testcases", "unit_tests"),
    *("input_output", "public_tests", "private_tests", "generated_tests"),
)
_PAIRED = (
    *(("input", "output"), ("inputs", "outputs"), ("stdin", "stdout")),
    *(("input", "expected_output"), ("stdin", "expected_output"), ("input", "expected")),
)
TEST_COLUMNS = (*_TESTS, "inputs", "stdin")
COLUMNS = (*TEST_COLUMNS, *_SETUP, "entry_point", "outputs", "stdout")
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
ASSERTION = re.compile(r"\s*(?:self\.)?assert")
_PARSING = threading.Lock()  # The filter of warnings is one for all threads.
Pair = tuple[str, str]
_Function = ast.FunctionDef | ast.AsyncFunctionDef


class BadTests(Exception):
    """Why no program can be judged by them."""


@dataclass(frozen=True)
class Suite:
    """It has `statements`, or else `pytest`, or else `pairs`."""

    statements: tuple[tuple[str, bool], ...] = ()
    """Each with whether it is a test. The others prepare for those."""
    pytest: str = ""
    pairs: tuple[Pair, ...] = ()
    tests: Mapping[int | str, str] = field(default_factory=dict)
    """Each test as a reader is shown it, by its index or its name."""
    names: tuple[str, ...] = ()
    """What the program must define."""
    free: tuple[str, ...] = ()
    """Those of the names that the tests use without importing them."""
    modules: tuple[str, ...] = ()
    """The names under which the tests import the program."""
    stub: str = ""
    """The question, if it is the start of a program."""
    prelude: str = ""
    """The stub's imports and finished definitions. The tests have a copy of their own."""

    @property
    def checks(self) -> list[str]:
        """Each line that asserts, or the whole of a test that has none."""
        return [
            check
            for test in self.tests.values()
            for check in [s.strip() for s in test.split("\n") if ASSERTION.match(s)] or [test]
        ]


def parsed(source: str) -> ast.Module | None:
    try:
        with _PARSING, warnings.catch_warnings(action="ignore"):
            ast.unparse(tree := ast.parse(source))  # Not all that can be read can be written again.
            return tree
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def suite_of(problem: Problem) -> Suite:
    return read_suite(problem.question, problem.spec, problem.answer)


@lru_cache(maxsize=512)
def read_suite(question: str, spec: str | None, gold: str = "") -> Suite:
    """A gold stands for the tests where no column holds them, as in a trainer's file."""
    columns = json.loads(spec or "{}")
    if columns.get("test"):  # MBPP+'s script includes the asserts of the list beside it.
        columns.pop("test_list", None)
    given = [columns[name] for name in _TESTS if name in columns]
    given += [columns] * any({*names} <= columns.keys() for names in _PAIRED)
    parts = [part for value in given or [gold] for part in _parts(value)]
    if not parts:
        raise BadTests(f"it has no tests. They go in a column such as {', '.join(_TESTS[:3])}")
    if pairs := tuple(dict.fromkeys(part for part in parts if isinstance(part, tuple))):
        if any(isinstance(part, str) for part in parts):
            raise BadTests("some of its tests are code, and some are inputs and outputs")
        shown = (f"Input:\n{given.rstrip()}\nOutput:\n{right.rstrip()}" for given, right in pairs)
        return Suite(pairs=pairs, tests=dict(enumerate(shown)))
    setup = [part for name in _SETUP for part in _parts(columns.get(name))]
    source = "\n".join(map(str, [*setup, *parts]))
    if (tree := parsed(source)) is None:
        raise BadTests("its tests are not valid Python")
    return _of_code(tree, question, str(columns.get("entry_point", "")))


def _parts(value: Any) -> Iterator[str | Pair]:
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            value = json.loads(value)
        except ValueError:
            raise BadTests("its tests start as JSON does, and are not valid JSON") from None
    if isinstance(value, list):
        yield from (part for item in value for part in _parts(item))
    elif isinstance(value, dict):
        yield from _pairs(value)
    elif value is not None and str(value).strip():
        yield str(value)


def _pairs(fields: dict[str, Any]) -> Iterator[Pair]:
    if fields.get("fn_name") or fields.get("testtype") == "functional":
        raise BadTests("its tests are a function's arguments as data. Give them as asserts")
    names = next((names for names in _PAIRED if {*names} <= fields.keys()), None)
    if names is None:
        raise BadTests(f"a test has the keys {', '.join(fields)[:80]}, not `input` and `output`")
    inputs, outputs = (v if isinstance(v := fields[name], list) else [v] for name in names)
    if len(inputs) != len(outputs):
        raise BadTests(f"it has {len(inputs)} inputs and {len(outputs)} outputs")
    for pair in zip(inputs, outputs, strict=True):
        given, right = ("\n".join(map(str, t)) if isinstance(t, list) else t for t in pair)
        yield "" if given is None else str(given), "" if right is None else str(right)


def _of_code(tree: ast.Module, question: str, entry: str) -> Suite:
    stub = parsed(question) or parsed(f"{question}\n    pass")
    given = stub.body if stub else []
    unwritten = [n for n in given if _is_unwritten(n) or getattr(n, "name", None) == entry]
    prelude = ast.Module([n for n in given if unwritten and n not in unwritten], [])
    body = [n for n in tree.body if not _only_starts_a_runner(n, tree)]
    body = _without_check(body, entry or getattr(unwritten and unwritten[-1], "name", ""))
    tree = ast.Module(body, [])
    free, libraries = _free_names(tree, _bound(prelude), entry)
    modules, imported = _program_imports(tree, has_names=bool(free))
    if not free and not modules:
        raise BadTests("its tests use nothing that a program would define")
    body[:0] = [ast.Import([ast.alias(name)]) for name in libraries]
    body.sort(key=lambda node: getattr(node, "module", None) != "__future__")
    suite = Suite(
        names=tuple(dict.fromkeys([*free, *imported])),
        free=free,
        modules=modules,
        stub=question if unwritten else "",
        prelude=ast.unparse(prelude),
    )
    suite = _under_pytest(suite, tree) if _needs_pytest(tree) else _as_statements(suite, body)
    if not suite.tests:
        raise BadTests("its tests assert nothing")
    return suite


def _only_starts_a_runner(node: ast.stmt, tree: ast.Module) -> bool:
    """A `__main__` block, unless it asserts or calls checks that no runner would find."""
    if not (isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"):
        return False
    own = [n for n in _reached(node, tree.body) if not _is_test(n)]
    return not any(map(_asserts, [node, *own]))


def _reached(node: ast.AST, body: list[ast.stmt]) -> list[_Function]:
    """The functions in `body` that it calls, and those that they call."""
    left, reached = {n.name: n for n in body if isinstance(n, _Function)}, [*_calls(node)]
    found = []
    for call in reached:
        if function := left.pop(ast.unparse(call.func), None):
            found.append(function)
            reached += _calls(function)
    return found


def _is_unwritten(node: ast.stmt) -> bool:
    def is_blank(line: ast.stmt) -> bool:
        is_text = isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant)
        raises = isinstance(line, ast.Raise) and "NotImplemented" in ast.unparse(line)
        return is_text or raises or isinstance(line, ast.Pass)

    if isinstance(node, ast.ClassDef):
        return any(map(_is_unwritten, node.body))
    return isinstance(node, DEFINITIONS) and all(map(is_blank, node.body))


def _without_check(body: list[ast.stmt], entry: str) -> list[ast.stmt]:
    """HumanEval's `check(candidate)` as its own statements, so that each assert is a test."""
    check = next((n for n in body if isinstance(n, ast.FunctionDef) and n.name == "check"), None)
    if check is None or len(check.args.args) != 1:
        return body
    calls = [c for n in body if n is not check for c in _calls(n) if ast.unparse(c.func) == "check"]
    if not all(len(c.args) == 1 and isinstance(c.args[0], ast.Name | ast.Attribute) for c in calls):
        return body
    if not (entry := ast.unparse(calls[0].args[0]) if calls else entry):
        raise BadTests("nothing calls its `check`, and it has no `entry_point`")
    own = (n for line in check.body if not isinstance(line, DEFINITIONS) for n in ast.walk(line))
    if any(isinstance(node, ast.Return) for node in own):
        return body if calls else [*body, *ast.parse(f"check({entry})").body]
    for node in ast.walk(check):
        if isinstance(node, ast.Name) and node.id == check.args.args[0].arg:
            node.id = entry
    callers = [n for n in body if any(call in calls for call in _calls(n))]
    gone = {getattr(n, "name", None) for n in callers}
    callers += [n for n in body if any(ast.unparse(c.func) in gone for c in _calls(n))]
    rest = [n for n in body if n is not check and n not in callers]
    # An entry point may be an expression, as in `Solution().twoSum`.
    return ast.parse(ast.unparse(ast.Module([*rest, *check.body], []))).body


def _calls(node: ast.AST) -> list[ast.Call]:
    return [found for found in ast.walk(node) if isinstance(found, ast.Call)]


def _bound(tree: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, (*DEFINITIONS, ast.ExceptHandler)) and node.name:
            names.add(node.name)
    return names


def _free_names(tree: ast.Module, known: set[str], entry: str) -> tuple[tuple[str, ...], list[str]]:
    """The names that the program is to supply, and the standard modules that go unimported.

    A program cannot supply `sorted` or `math`, unless that is the very function to be written.
    """
    nodes, known = [*ast.walk(tree)], known | _bound(tree) | {"__file__"}
    used = [n.id for n in nodes if isinstance(n, ast.Name) and n.id not in known]
    called = [c.func.id for c in _calls(tree) if isinstance(c.func, ast.Name) and c.func.id in used]
    libraries = sorted({*used} & sys.stdlib_module_names - {*called, entry})
    free = [n for n in used if n == entry or not (n in libraries or hasattr(builtins, n))]
    if not free and not _program_imports(tree, has_names=False)[0]:
        free = called[-1:]
    return tuple(dict.fromkeys(free)), libraries


def _program_imports(tree: ast.Module, *, has_names: bool) -> tuple[tuple[str, ...], list[str]]:
    """The one module that is not installed is the program. Also the names taken from it."""
    taken: dict[str, list[str]] = {}
    attributes = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            node.level = 0 if node.module else node.level  # The tests lie in no package.
            taken.setdefault(node.module or ".", []).extend(alias.name for alias in node.names)
        for alias in node.names if isinstance(node, ast.Import) else ():
            used = (
                a.attr
                for a in attributes
                if getattr(a.value, "id", 0) == (alias.asname or alias.name)
            )
            taken.setdefault(alias.name, []).extend(used)
    absent = [name for name in taken if name == "solution" or not _is_installed(name)]
    own = [name for name in absent if name == "solution" or "*" in taken[name]]
    own = own or ([] if has_names else [name for name in absent if name != "pytest"][-1:])
    if lacking := [name for name in absent if name not in own]:
        raise BadTests(f"its tests import `{lacking[0]}`, which is not installed")
    return tuple(own), [name for module in own for name in taken[module] if name != "*"]


@lru_cache(maxsize=512)
def _is_installed(module: str) -> bool:
    top = module.partition(".")[0]
    return top in sys.stdlib_module_names or bool(top and PathFinder.find_spec(top, packages()))


def _is_test(node: ast.AST) -> TypeGuard[_Function]:
    return isinstance(node, _Function) and node.name.startswith("test")


def _is_async(node: ast.AST) -> bool:
    return isinstance(node, ast.AsyncFunctionDef)


def _needs_pytest(tree: ast.Module) -> bool:
    """Plain test functions are simply called: pytest takes ten times as long to start."""
    for node in tree.body:
        if isinstance(node, ast.ClassDef) and any(map(_is_test, node.body)):
            return True
        if isinstance(node, ast.FunctionDef) and node.name.startswith(("setup", "teardown")):
            return True
        if _is_test(node) and (node.args.args or node.decorator_list or _is_async(node)):
            return True
    return "pytest" in _bound(tree) and any(map(_is_test, tree.body))


def _under_pytest(suite: Suite, tree: ast.Module) -> Suite:
    if not _is_installed("pytest"):
        raise BadTests("its tests need pytest. Run `pip install pytest`")
    scopes = [("", tree.body)]
    scopes += [(f"{n.name}::", n.body) for n in tree.body if isinstance(n, ast.ClassDef)]
    tests: dict[int | str, str] = {
        scope + node.name: ast.unparse(node)
        for scope, nodes in scopes
        for node in nodes
        if _is_test(node)
    }
    body = [n for n in tree.body if not (isinstance(n, ast.Expr) and ".main(" in ast.unparse(n))]
    return replace(suite, pytest=ast.unparse(ast.Module(body, [])), tests=tests)


def _asserts(node: ast.AST) -> bool:
    """HumanEval has many an `assert True`."""
    return any(
        isinstance(n, ast.Raise) or (isinstance(n, ast.Assert) and ast.unparse(n.test) != "True")
        for n in ast.walk(node)
    )


def _as_statements(suite: Suite, body: list[ast.stmt]) -> Suite:
    functions = {n.name: n for n in body if isinstance(n, ast.FunctionDef)}
    called = {ast.unparse(call.func) for node in body for call in _calls(node)}
    uncalled = (name for name, node in functions.items() if _is_test(node) and name not in called)
    statements, tests = list[tuple[str, bool]](), dict[int | str, str]()
    for node in [*body, *ast.parse("\n".join(f"{name}()" for name in uncalled)).body]:
        if isinstance(node, ast.If) and "__name__" in ast.unparse(node.test):
            node.test = ast.Constant(True)
        source, names = ast.unparse(node), [ast.unparse(call.func) for call in _calls(node)]
        helpers = _reached(node, body)
        checks = any(map(_asserts, [node, *helpers])) or any(map(_is_test, helpers))
        checks |= any("assert" in name or "raises" in name for name in names)
        if is_test := checks and not isinstance(node, DEFINITIONS):
            whole = functions.get(source.removesuffix("()"))
            tests[len(statements)] = ast.unparse(whole) if whole else source
        statements.append((source, is_test))
    return replace(suite, statements=tuple(statements), tests=tests)
