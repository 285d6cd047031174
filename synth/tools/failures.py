"""Whether a tool's output reports that the call failed. An imported trace has only the text."""

import json
import re
from typing import Any

COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
"""IPython's tracebacks are full of them."""
SUCCEEDED = "Exit status 0."
"""A tool ends on this where its result, such as a log, would otherwise read as a failure."""

_FRAME = re.compile(r"\A\s*(?:Observation(?: ?\d+)?:|API output:|<tool_response>)?\s*")
_PASSAGES = re.compile(r"(?:<information>\s*)?Doc 1 ?\(|<\|begin_(?:search_result|of_documents)")
# SimpleDeepSearcher turns a query down between the tags of a result.
_NOT_SEARCHED = re.compile(
    r"<\|begin_search_result\|>\s*(?:You have searched this query|The maximum search limit is)"
)
# `Error: 0.003` is a result, and so is a name such as `StandardError` before a number.
_FAILURE = re.compile(
    r"""Traceback\ \(most\ recent\ call\ last\)
    | (?:^|<\w{1,20}>)[ \t]*(?:[\w.]*\.)?
      (?: (?:[A-Z]\w*)?(?:Error|Exception)(?::\ (?![-+]?[\d.]+(?:e[-+]?\d+)?%?\s*$)|(?<=\w{6})$)
        | KeyboardInterrupt | (?i:(?:code\ )?(?:execution\ )?timed\ out|execution\ failed) )
    | \A(?i:error(?::\ [^\d\s]|\ (?:executing|calling|invoking|while|when|in\ call\ to)\b)
        | an\ error\ occurred\ while | (?:mcp|input\ validation)\ error\b
        | invalid\ action | <tool_use_error> | \(.*\)\ generated\ an\ exception
        | \S+\ is\ not\ a\ valid\ tool | could\ not\ find\ .{1,200}\.\ similar: )
    | \A\{\s*["']error["']:\ ?(?:["'][^"']|\{\s*["']|[Tt]rue)
    """,
    re.VERBOSE | re.MULTILINE,
)
# A harness gives it a line of its own, or puts it last. A manual may mention one anywhere.
_CODE = r"(?:exit|return)(?:ed\ with)?[\ _]?(?:code|status)[\"']?\ ?[:=>]?\ ?-?[1-9]\d*"
_EXIT_CODE = re.compile(
    rf"""^[ \t\[(<]{{0,8}}(?:[\w'\ ]{{0,30}}\ (?:with\ )?)??{_CODE}(?:</\w+>|[\s\]).]*$)
    | \b{_CODE}[\s\]).}}]*\Z | \A\{{.*["']{_CODE}""",
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)
_CODE_KEYS = ("exit_code", "exitcode", "exit_status", "returncode", "return_code")
_TEXT_KEYS = ("output", "result", "stdout", "stderr", "metadata")
_FAILED = ("error", "failed", "failure", "timeout")


def is_failure(output: str) -> bool:
    text = _FRAME.sub("", COLOURS.sub("", output)).strip().removesuffix("</tool_response>")
    if _PASSAGES.match(text) or text.endswith(SUCCEEDED):
        return bool(_NOT_SEARCHED.match(text))
    if text.startswith(("{", "[")):
        try:
            return _reports_failure(json.loads(text, strict=False))
        except (ValueError, RecursionError):
            pass
    return bool(_FAILURE.search(text) or _EXIT_CODE.search(text))


def _reports_failure(value: Any) -> bool:
    """Only the reply's own keys count. An error deeper in it is data, such as a line of a log."""
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):  # As MCP's is.
        value = value[0].get("text") if value[0].get("type") == "text" else None
    if not isinstance(value, dict):
        return isinstance(value, str) and is_failure(value)
    fields = {key.lower(): item for key, item in value.items()}
    errors = (fields.get(key) for key in ("error", "errors", "is_error", "iserror"))
    status = fields.get("status_code") or fields.get("status")
    is_bad = status in _FAILED or status in range(400, 600)
    return (
        any(error is True or (error and isinstance(error, str | dict | list)) for error in errors)
        or any(str(fields.get(key) or 0) != "0" for key in _CODE_KEYS)
        or any(fields.get(key) is False for key in ("success", "ok"))
        # A record may have a status of its own, as a payment that failed has.
        or (is_bad and not any(key.endswith("id") for key in fields))
        or any(_reports_failure(fields.get(key)) for key in _TEXT_KEYS)
    )
