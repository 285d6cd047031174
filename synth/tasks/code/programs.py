"""The program in a reply."""

import ast
import re
import textwrap

from corrigo.storage.records.problems import Problem
from corrigo.synth.tasks.code.suite import DEFINITIONS, Suite, parsed

_BLOCK = re.compile(
    r"(?:^[ \t]*|(?=```+(?i:py)))(?P<fence>```+|~~~+)[ \t]*(?P<language>[\w+#-]*)[^\n`]*\n"
    r"(?P<code>.*?)(?:^[ \t]*(?P=fence)|(?P=fence)[ \t]*$|\Z)",
    re.DOTALL | re.MULTILINE,
)
_STARTS_AS_CODE = re.compile(
    r"\s*(?:def \w+\(|class \w+[(:]|import \w+$|from [\w.]+ import )", re.M
)
_PYTHON = ("python", "python3", "py", "")
_INDENT = "    "


def fenced(program: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("``+", program))])
    return f"{fence}python\n{program.strip(chr(10)).rstrip()}\n{fence}"


def blocks_in(text: str) -> list[re.Match[str]]:
    found = _BLOCK.finditer(text)
    return [
        block for block in found if block["language"].lower() in _PYTHON and block["code"].strip()
    ]


def _main_block(text: str, suite: Suite) -> re.Match[str] | None:
    """The last that defines what the tests need. Those after it mostly show how to use it."""
    blocks = blocks_in(text)
    labelled = [block for block in blocks if block["language"]] or blocks
    if suite.pairs:
        likely = [block for block in labelled if re.search(r"print|stdout", block["code"])]
        likely = [b for b in likely if re.search(r"input|stdin|open\(0", b["code"])] or likely
    else:
        likely = [block for block in blocks if _defines(block["code"], suite)]
        # `total = total([1, 2])` shows how to use it.
        likely = [b for b in likely if re.search(r"\b(?:def|class|lambda)\b", b["code"])] or likely
        likely = likely or [block for block in labelled if re.search(r"\breturn\b", block["code"])]
    return next(reversed(likely or labelled), None)


def program_in(text: str, suite: Suite) -> str | None:
    """A whole program, even where the reply only continues the question's own."""
    text = text.replace("\r\n", "\n")
    if block := _main_block(text, suite):
        code = block["code"]
        earlier, later = (
            [textwrap.dedent(other["code"]) for other in blocks_in(part)]
            for part in (text[: block.start()], text[block.end() :])
        )
        before = [one for one in earlier if _prepares(one, code) is not None]
        lacking = {*re.findall(r"\w+", code)} - {
            n for b in before for n in _prepares(b, code) or ()
        }
        before += [one for one in later if lacking.intersection(_prepares(one, code) or ())]
    else:
        code, before = text, []
    if suite.stub and not _defines(code, suite):
        bodies = (code, _INDENT + code, textwrap.indent(code, _INDENT))
        for body in bodies[not code.lstrip("\n")[:1].isspace() :]:
            whole = parsed(program := f"{suite.stub}\n{body}".rstrip())
            if whole and _is_code(body) and not any(map(_returns_outside, whole.body)):
                return program
    code = textwrap.dedent(code).strip("\n").rstrip()
    if block or _STARTS_AS_CODE.match(code) or (parsed(code) and _is_code(code)):
        return "\n".join([*before, code])
    return None


def reference_of(problem: Problem, suite: Suite) -> str | None:
    return program_in(problem.reference or "", suite)


def without_trials(program: str, suite: Suite) -> str:
    """Less the calls and asserts after its last definition, with which a model tries it out."""
    tree = None if suite.pairs else parsed(program)
    kept = [node for node in tree.body if _defines(ast.unparse(node), suite)] if tree else []
    kept += [node for node in tree.body if isinstance(node, DEFINITIONS)] if tree else []
    last = max((node.end_lineno or 0 for node in kept), default=None)
    return "\n".join(program.split("\n")[:last])


def _defines(code: str, suite: Suite) -> bool:
    names = "|".join(map(re.escape, suite.names))
    pattern = rf"^(?:(?:async )?def|class) +(?:{names})\b|^(?:{names}) *= *(?!=)"
    return bool(names and re.search(pattern, textwrap.dedent(code), re.MULTILINE))


def _prepares(block: str, main: str) -> list[str] | None:
    """What another block defines for the main one. None if it does more, or is a draft of that."""
    if (tree := parsed(block)) is None:
        return None
    names = []
    for node in tree.body:
        match node:
            case ast.Import() | ast.ImportFrom():
                continue
            case ast.Assign([ast.Name(name)]) if name.isupper() and name in main:
                names.append(name)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                names.append(name)
            case _:
                return None
        if re.search(rf"(def|class) {name}\b|^{name} *=", main, re.MULTILINE):
            return None
    return names


def _is_code(text: str) -> bool:
    """A word or two of prose is valid Python too."""
    return bool(re.search(r"[(=]|\b(?:return|pass)\b", text))


def _returns_outside(node: ast.AST) -> bool:
    inner = () if isinstance(node, DEFINITIONS) else ast.iter_child_nodes(node)
    return isinstance(node, ast.Return) or any(map(_returns_outside, inner))
