"""The `code` kind. See docs/code.md."""

import ast
import re
from collections.abc import Mapping
from dataclasses import replace
from json import dumps
from typing import Any

from corrigo.storage import spans
from corrigo.storage.journal import Journal
from corrigo.storage.records.attempts import Verdict
from corrigo.storage.records.problems import Problem
from corrigo.synth.steps import split_steps
from corrigo.synth.tasks.code import hard_coding, repair
from corrigo.synth.tasks.code.programs import blocks_in, program_in, reference_of
from corrigo.synth.tasks.code.running import ERROR_TYPES, VERSION, limits_of, run_tests
from corrigo.synth.tasks.code.suite import (
    COLUMNS,
    TEST_COLUMNS,
    BadTests,
    Suite,
    parsed,
    read_suite,
    suite_of,
)
from corrigo.synth.tasks.kind import Ruling, TaskKind
from corrigo.synth.tasks.task import Task, VerifySettings
from corrigo.synth.tasks.trace import Episode
from corrigo.synth.tools.sandbox.shell import require_shell

_LONGEST_EXAMPLE = 400


class Code(TaskKind):
    version = VERSION
    instruction = "Write the whole solution in one ```python block."
    optional = COLUMNS
    one_of = TEST_COLUMNS
    needs_gold = False
    usual_columns = {
        "question": ("text", "description", "question_content"),
        "reference": ("canonical_solution", "code", "solution_code", "solutions.0"),
        "response": ("solution", "code"),
    }
    error_types = ERROR_TYPES
    locators = (repair.LOCATOR,)
    methods = repair.METHODS
    # The others replace one step and stop short of the answer, and a program is a single step.
    text_methods = ("sibling_splice", "resample", "finish_thought")
    gates = {"hard_coded": hard_coding.gate, "stands_alone": repair.stands_alone}
    flags = {"hard_coded": hard_coding.doubt}
    case = repair.CodeCase

    def __init__(self, task: Task, limits: VerifySettings, journal: Journal | None) -> None:
        super().__init__(task, limits, journal)
        if (given := limits_of(limits)) != limits_of(VerifySettings()):
            vars(self)["version"] = f"{VERSION}, {given.seconds:g} s, {given.memory_mb} MB"

    def check(self) -> str | None:
        require_shell()
        return super().check()

    def pose(self, question: str, spec: Mapping[str, Any]) -> str:
        """MBPP's questions do not name their function. One test shows it, if others stay unseen."""
        try:
            suite = read_suite(question, dumps(spec, default=str))
        except BadTests:
            return question
        # A test of several lines may call the function in one and assert in another.
        examples = (*suite.checks[:1], *suite.tests.values())
        first = next((e for e in examples if any(n in e for n in suite.names)), examples[0])
        shows = len(first) <= _LONGEST_EXAMPLE and not all(c in first for c in suite.checks)
        if suite.pairs:
            if re.search(r"(?i)\b(?:input|stdin)\b", question):
                return question
            asked = f"{question}\n\nRead from standard input, and print the result."
            return f"{asked} For example:\n{first}" if shows else asked
        unnamed = [n for n in suite.names if not re.search(rf"\b{n}\(|`{n}`|class {n}\b", question)]
        if not unnamed:
            return question
        if shows and all(name in first for name in unnamed):
            return f"{question}\n\nIt must pass tests such as this one:\n{first}"
        return f"{question}\n\nDefine {', '.join(f'`{name}`' for name in unnamed)}."

    def prove(self, problem: Problem) -> str | None:
        try:
            suite = suite_of(problem)
        except BadTests as fault:
            return str(fault)
        limits = limits_of(self.limits)
        reference = reference_of(problem, suite)
        if reference and (failure := run_tests(reference, suite, limits, self.journal).failure):
            return f"the reference does not pass. {' '.join(failure.feedback.split())}"
        if not _expects_a_value(suite):
            hollow = "".join(f"def {name}(*given, **named): pass\n" for name in suite.names)
            if not run_tests(hollow, suite, limits, self.journal).failure:
                return "a program that does nothing passes its tests"
        return None

    def judge(self, problem: Problem, episode: Episode) -> Ruling:
        try:
            suite = suite_of(problem)
        except BadTests as fault:
            return Ruling(Verdict.UNDECIDED, feedback=f"Nothing can be run: {fault}.")
        program = program_in(_written(episode), suite)
        if program is None:
            return Ruling(Verdict.NO_ANSWER, score=0.0, feedback="The reply holds no program.")
        result = run_tests(program, suite, limits_of(self.limits), self.journal)
        ruling = Ruling(Verdict.CORRECT, program, "tests", result.passed / result.total)
        if result.failure is None:
            return ruling
        return replace(ruling, verdict=Verdict.WRONG, feedback=result.failure.feedback)

    def steps(self, episode: Episode) -> tuple[str, ...]:
        """What follows any thought is one step: a failing test cannot tell a plan from its code."""
        steps = split_steps(episode.response)
        if episode.turns or not steps:
            return steps
        said = spans.after_thought(episode.response).strip()
        cut = episode.response.rfind(said) if said else len(episode.response)
        cut *= bool(spans.closings(episode.response))
        return (*split_steps(episode.response[:cut]), *filter(None, [episode.response[cut:]]))

    def final_answer(self, said: str) -> str | None:
        return next((block["code"] for block in reversed(blocks_in(said))), None)


def _written(episode: Episode) -> str:
    """With tools, the last block may have been run as a call, and is the program all the same."""
    said = "\n".join(exchange.said for exchange in episode.exchanges) or episode.response
    if spans.ends_in_thought(said, said):
        return ""
    return spans.without_end_tokens(spans.after_thought(said))


def _expects_a_value(suite: Suite) -> bool:
    """Whether it is plain, with no run, that doing nothing fails."""
    for source, _ in suite.statements:
        match getattr(parsed(source), "body", None):
            case [ast.Assert(ast.Compare(ast.Call(ast.Name(name)), [ast.Eq()], [value]))]:
                if name in suite.names and not re.search(r"None|\w\(", ast.unparse(value)):
                    return True
    return any(output.strip() for _, output in suite.pairs)
