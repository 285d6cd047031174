"""Find the tool calls in what a model wrote, in the spellings that models and data sets use."""

import json
import re
import textwrap
from dataclasses import dataclass
from typing import Any

from corrigo.synth.tools.react import ACTION

PYTHON = "python"
SEARCH = "search"
FENCE = "```"
OPENING_FENCE = r"(?<!`)```(?i:python3?|py)[ \t]*\r?\n"

_FENCED = re.compile(rf"(?:<code>\s*)?{OPENING_FENCE}(?P<body>.*?)```(?:\s*</code>)?", re.DOTALL)
# Prose may name a tag without opening it, so a body holds no second opening tag.
_TAGGED = re.compile(
    r"<(?P<tag>tool_call|execute|llm-code|code|python|search)>(?P<body>(?:(?!<(?P=tag)>).)*?)</(?P=tag)>",
    re.DOTALL,
)
# SimpleDeepSearcher's and R1-Searcher's.
_QUERY = re.compile(
    r"<\|begin_(?P<tag>search_query|of_query)\|>(?P<body>(?:(?!<\|).)*)<\|end_(?P=tag)\|>",
    re.DOTALL,
)
# Qwen's coding models write this inside their tags.
_FUNCTION = re.compile(r"\s*<function=(?P<name>[^>\n]+)>")
_PARAMETER = re.compile(r"<parameter=([^>\n]+)>\n?(.*?)\n?</parameter>", re.DOTALL)
_RUNS_CODE = re.compile("^py$|exec|run|interpret|jupyter|notebook|sandbox|repl$")
_ARGUMENT_KEYS = ("arguments", "parameters", "args")
_CODE_KEYS = ("code", "script", "source", "command", "input")


@dataclass(frozen=True, slots=True)
class Call:
    text: str
    """The call as it was written."""
    start: int
    name: str | None
    """None if it cannot be read."""
    arguments: dict[str, Any]
    body: str
    """What stands between its fences or tags."""
    native: bool = False

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_python(self) -> bool:
        """Harnesses give that tool many names. An airport has a `code` too."""
        name = (self.name or "").lower()
        return PYTHON in name or ("code" in self.arguments and bool(_RUNS_CODE.search(name)))

    @property
    def code(self) -> str:
        """Its program, or for a call that has none, its body."""
        key = self._code_key()
        return textwrap.dedent(self.arguments[key] if key else self.body).strip()

    def with_code(self, code: str) -> str:
        """The call's text with another program in it."""
        if code == self.code:
            return self.text
        if self.native and (key := self._code_key()):
            call = {"name": self.name, "arguments": {**self.arguments, key: code}}
            code = json.dumps(call, ensure_ascii=False)
        before, _, after = self.text.rpartition(self.body)
        if before.lstrip("*").startswith("Action") or (
            self.name == SEARCH and "\n" not in self.text
        ):
            return f"{before}{code}{after}"
        if before.endswith("\n"):
            return f"{before}{code}\n{after}"
        return f"{before}\n{code}\n{after}"

    def _code_key(self) -> str | None:
        return next((key for key in _CODE_KEYS if isinstance(self.arguments.get(key), str)), None)


def fenced_calls(text: str) -> list[Call]:
    return [_program(match) for match in _FENCED.finditer(text)]


def native_calls(text: str) -> list[Call]:
    tagged = (match for match in _TAGGED.finditer(text) if match["tag"] == "tool_call")
    return [call for match in tagged for call in _native(match)]


def calls_in(text: str) -> list[Call]:
    """The calls of a turn that a tool answered. Of several code blocks, only the last was run."""
    if calls := native_calls(text):
        return calls
    tagged = [_program(match) for match in _TAGGED.finditer(text)]
    executed = [call for call in tagged if call.text.startswith("<execute>")]
    return (
        executed
        or fenced_calls(text)[-1:]
        or tagged[-1:]
        or [_program(match) for match in _QUERY.finditer(text)][-1:]
        or [_action(match) for match in ACTION.finditer(text)][-1:]
    )


def without_calls(text: str) -> str:
    for pattern in (_FENCED, _TAGGED, _QUERY):
        text = pattern.sub("\n", text)
    # `Action:` and plain words may as well be a line of an essay.
    return ACTION.sub(lambda action: action[0] if action["command"] else "\n", text)


def spelt_call(function: Any) -> str:
    """A call that a server gave as data, as text. Arguments that came as JSON text are decoded."""
    name, arguments = _function(function)
    call = function if name is None else {"name": name, "arguments": arguments}
    # An argument must not close the tag around it. JSON reads `<\/` as `</`.
    body = json.dumps(call, ensure_ascii=False, default=str)
    body = body.replace("</tool_call>", r"<\/tool_call>").replace(
        "<tool_call>", r"\u003ctool_call>"
    )
    return f"<tool_call>\n{body}\n</tool_call>"


def _program(match: re.Match[str]) -> Call:
    if match.groupdict().get("tag") in (SEARCH, "search_query", "of_query"):
        return Call(match[0], match.start(), SEARCH, {"query": match["body"]}, match["body"])
    return Call(match[0], match.start(), PYTHON, {"code": match["body"]}, match["body"])


def _action(match: re.Match[str]) -> Call:
    text, body = match[0].rstrip(), match[match.lastgroup or 0].strip()
    if match["object"]:
        given = _decoded(body)
        if isinstance(given, dict) and "action" in given:  # LangChain's names.
            given = {"name": given["action"], "arguments": given.get("action_input")}
        return Call(text, match.start(), *_function(given), body)
    name = (match["name"] or match["tool"] or "act").strip()
    name = SEARCH if name.lower() == SEARCH else name
    arguments = _decoded(body) if match["input"] else None
    if not isinstance(arguments, dict):
        arguments = {"query" if name == SEARCH else "input": body}
    return Call(text, match.start(), name, arguments, body)


def _native(match: re.Match[str]) -> list[Call]:
    body = match["body"]
    if function := _FUNCTION.match(body):
        arguments = dict(_PARAMETER.findall(body))
        return [Call(match[0], match.start(), function["name"], arguments, body, native=True)]
    if body.strip() and not body.lstrip().startswith(("{", "[")):
        return [_program(match)]
    parsed = _decoded(body)
    functions = parsed if isinstance(parsed, list) and parsed else [parsed]
    return [Call(match[0], match.start(), *_function(f), body, native=True) for f in functions]


def _function(given: Any) -> tuple[str | None, dict[str, Any]]:
    if not isinstance(given, dict) or not isinstance(given.get("name"), str):
        return None, {}
    arguments = next((given[key] for key in _ARGUMENT_KEYS if key in given), None)
    # Some logs have encoded them twice already.
    while isinstance(arguments, str) and arguments.strip():
        if (decoded := _decoded(arguments)) is None:
            # A tool that takes free text has no JSON. One that is broken starts like some.
            is_broken = arguments.lstrip().startswith(("{", "["))
            return (None, {}) if is_broken else (given["name"], {"input": arguments})
        arguments = decoded
    if not arguments or isinstance(arguments, str):
        return given["name"], {}
    return (given["name"], arguments) if isinstance(arguments, dict) else (None, {})


def _decoded(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None
