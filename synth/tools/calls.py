"""Find the tool calls in what a model wrote, in the spellings that models and data sets use."""

import json
import re
import textwrap
from dataclasses import dataclass
from typing import Any

PYTHON = "python"
FENCE = "```"
OPENING_FENCE = r"(?<!`)```(?i:python3?|py)[ \t]*\r?\n"

_FENCED = re.compile(rf"(?:<code>\s*)?{OPENING_FENCE}(?P<body>.*?)```(?:\s*</code>)?", re.DOTALL)
# Prose may name a tag without opening it, so a body holds no second opening tag.
_TAGGED = re.compile(
    r"<(?P<tag>tool_call|execute|llm-code|code|python|search)>(?P<body>(?:(?!<(?P=tag)>).)*?)</(?P=tag)>",
    re.DOTALL,
)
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
    return executed or fenced_calls(text)[-1:] or tagged[-1:]


def without_calls(text: str) -> str:
    return _TAGGED.sub("\n", _FENCED.sub("\n", text))


def _program(match: re.Match[str]) -> Call:
    if match.groupdict().get("tag") == "search":
        return Call(match[0], match.start(), "search", {"query": match["body"]}, match["body"])
    return Call(match[0], match.start(), PYTHON, {"code": match["body"]}, match["body"])


def _native(match: re.Match[str]) -> list[Call]:
    body = match["body"]
    if body.strip() and not body.lstrip().startswith(("{", "[")):
        return [_program(match)]
    try:
        parsed = json.loads(body, strict=False)
    except (ValueError, RecursionError):
        parsed = None
    functions = parsed if isinstance(parsed, list) and parsed else [parsed]
    return [Call(match[0], match.start(), *_function(f), body, native=True) for f in functions]


def _function(given: Any) -> tuple[str | None, dict[str, Any]]:
    try:
        arguments = given.get("arguments", given.get("parameters", {}))
        if isinstance(arguments, str):
            arguments = json.loads(arguments, strict=False)
        return str(given["name"]), dict(arguments)
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        return None, {}
