"""The tools that a trace was offered, in OpenAI's chat shape whatever the file's."""

import re
from typing import Any

from corrigo.storage.readers.columns import structured

# Qwen's and Hermes' templates write them at the end of the system message.
_IN_SYSTEM = re.compile(r"# Tools\n.*?<tools>\n(\{.*\})\n</tools>.*</tool_call>\s*\Z", re.DOTALL)


def read_tools(value: Any) -> list[dict[str, Any]]:
    """A name with no schema, or a tool that a server runs itself, declares nothing."""
    given = structured(value)
    tools = map(structured, given if isinstance(given, list) else [given])
    functions = (tool.get("function") or tool for tool in tools if isinstance(tool, dict))
    return [_declared(f) for f in functions if isinstance(f, dict) and f.get("name")]


def split_system(system: str | None) -> tuple[str | None, list[dict[str, Any]]]:
    """A rendered system message without its tools, which a template would write again."""
    listed = _IN_SYSTEM.search(system or "")
    if not listed or not (tools := read_tools(listed[1].split("\n"))):
        return system, []
    return listed.string[: listed.start()].strip() or None, tools


def _declared(function: dict[str, Any]) -> dict[str, Any]:
    schema = structured(function.get("parameters") or function.get("input_schema"))
    kept = {
        "name": function["name"],
        "description": function.get("description") or "",
        "parameters": schema or {"type": "object", "properties": {}},
    }
    return {"type": "function", "function": _without_nulls(kept)}


def _without_nulls(value: Any) -> Any:
    """Parquet gives each tool the parameters of all the others, as nulls."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return value
