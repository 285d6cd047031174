"""Whether a program passes a test only because its writer saw that test."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress

from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.problems import Problem
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.proposal import Proposal, joined
from corrigo.synth.corrections.style import spoken
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.code.programs import program_in, reference_of, without_trials
from corrigo.synth.tasks.code.running import limits_of, run_tests
from corrigo.synth.tasks.code.suite import Suite, parsed, suite_of
from corrigo.synth.tasks.doubts import Doubt
from corrigo.synth.tools.sandbox.shell import off_loop

# Any program may need these.
_COMMON = {"0", "1", "2", "-1", "True", "False", "None", "''", "' '", "[]", "()", "{}"}
_MATCHING = (ast.Eq, ast.NotEq, ast.Is, ast.IsNot, ast.In, ast.NotIn)


async def gate(kit: Kit, case: Case, proposal: Proposal) -> str | None:
    if not (shown := proposal.evidence.get("shown")):
        return None
    assert isinstance(shown, str)
    suite, question = suite_of(case.problem), case.problem.question
    if all(check in shown for check in suite.checks):
        return "it has no other test, so nothing shows that it is general"
    program = program_in(joined(proposal.sound_path()), suite) or ""
    before, reference = str(case.attempt.answer), reference_of(case.problem, suite) or ""
    # A number that the reference needs can be worked out. A text that the question lacks cannot.
    known = _literals(before) | {one for one in _literals(reference) if "'" not in one}
    for copied in sorted(_literals(program) & _values(shown, suite) - known - _COMMON):
        if not _is_stated(copied, question, suite):
            return f"it takes `{copied[:60]}` from the test that its writer saw"
    allowed = {found for source in (before, reference) for found in _compared(source)}
    for condition, general in _without_each_special_case(program, allowed):
        result = await off_loop(run_tests, general, suite, limits_of(kit.kind.limits), kit.journal)
        lost = result.failure.test if result.failure and result.passed == result.total - 1 else None
        if lost and (lost == shown or spoken(lost) in spoken(question)):
            return f"`{condition[:60]}` serves only a test that its writer saw"
    return None


def doubt(problem: Problem, attempt: Attempt, successes: int, samples: int) -> Doubt | None:
    """A correct attempt whose prompt showed its tests, and which spells out the values of each."""
    suite = suite_of(problem)
    own = _literals(without_trials(attempt.answer or "", suite))
    own -= _literals(reference_of(problem, suite) or "")
    values = [_values(test, suite) - _COMMON for test in suite.tests.values()]
    told = [
        {one for one in own & some if not _is_stated(one, problem.question, suite)}
        for some in values
    ]
    if len(told) > 1 and all(told) and len(set().union(*told)) >= len(told):
        return Doubt("The program spells out values from each of its tests.")
    return None


def _literals(source: str) -> set[str]:
    """As their `repr`, with the members of each list too, and without the messages of asserts."""
    found, tree = set(), parsed(source)
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Assert):
            node.msg = None
        if isinstance(node, ast.Constant | ast.UnaryOp | ast.List | ast.Tuple | ast.Dict):
            with suppress(ValueError, TypeError):
                value = ast.literal_eval(node)
                found.add(repr([*value] if isinstance(value, tuple) and value else value))
    return found


def _values(test: str, suite: Suite) -> set[str]:
    if not suite.pairs:
        return _literals(test)
    lines = [line.strip() for line in test.splitlines() if line not in ("Input:", "Output:")]
    words = [word for line in lines for word in line.split()]
    return {*map(repr, [*lines, *words]), *(w for w in words if re.fullmatch(r"-?[\d.]+", w))}


def _is_stated(literal: str, question: str, suite: Suite) -> bool:
    """By the question. A number in one of its examples is that example's, and no more."""
    if literal.startswith(("'", '"')):
        return str(ast.literal_eval(literal)) in question
    names = "|".join(map(re.escape, suite.names))
    words = re.sub(rf">>>.*\n.*|^.*\b(?:{names})\(.*[=>].*$", "", question, flags=re.M)
    return bool(re.search(rf"(?<![\w.]){re.escape(literal)}(?!\w|\.\d)", words))


def _compared(source: str) -> Iterator[str]:
    """The literals that it matches something against."""
    tree = parsed(source)
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Compare) and any(isinstance(op, _MATCHING) for op in node.ops):
            for side in (node.left, *node.comparators):
                with suppress(ValueError, TypeError):
                    yield repr(ast.literal_eval(side))


def _without_each_special_case(program: str, allowed: set[str]) -> Iterator[tuple[str, str]]:
    """Each new condition on a literal that gives a fixed result, and the program without it."""
    tree = parsed(program)
    for node in ast.walk(tree) if tree else ():
        if not isinstance(node, ast.If | ast.IfExp):
            continue
        condition = ast.unparse(test := node.test)
        if not {*_compared(condition)} - allowed:
            continue
        for branch, otherwise in ((node.body, False), (node.orelse, True)):
            if _is_fixed(branch[0] if isinstance(branch, list) and branch else branch):
                node.test = ast.Constant(otherwise)
                yield condition, ast.unparse(tree or node)
                node.test = test


def _is_fixed(node: object) -> bool:
    match node:
        case ast.Return(value) | ast.Assign(value=value):
            return _is_fixed(value)
        case ast.Expr(ast.Call(ast.Name("print"), arguments)):
            return all(map(_is_fixed, arguments))
    return isinstance(node, ast.expr) and not any(isinstance(n, ast.Name) for n in ast.walk(node))
