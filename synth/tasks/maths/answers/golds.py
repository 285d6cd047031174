"""Tell whether a gold answer can be judged against."""

import re

_PLACEHOLDER = re.compile(
    r"None|NA|(?i:nan|null|nil|#?n/a|<na>|nat|tbd|todo|unknown|proof|see (?:above|below|solution))"
    r"|#[A-Z/0]{3,6}[!?]"
)
_DRESSING = re.compile(r"\\(?:boxed|fbox|text|textbf|mathrm|mbox|quad|left|right)(?![a-zA-Z])")
_CONTENT = re.compile(r"[^\W_]|[∞∅<>=≤≥≠]")
_ESCAPED = re.compile(r"\\[\\{}]")
_CUT_OFF = re.compile(
    r"\\(?:[dt]?frac|sqrt)(?:\{\s?\})*\Z|\\[dt]?frac\{[^{}]{0,99}\}\Z|\d ?[\^/]\Z"
)


def gold_fault(gold: str) -> str | None:
    """Why a gold is unusable, or None if it is usable."""
    gold = gold.strip()
    if gold.isdecimal():
        return None
    if not gold:
        return "the gold is empty"
    if _PLACEHOLDER.fullmatch(gold):
        return f"the gold is `{gold}`, which stands for a missing value"
    if not _CONTENT.search(_DRESSING.sub("", gold)):
        return "the gold holds no number, symbol or word"
    braces = _ESCAPED.sub("", gold)
    if braces.count("{") != braces.count("}"):
        return "the gold's braces do not pair up"
    if _CUT_OFF.search(gold[-120:].rstrip("$")):
        return "the gold is cut off"
    return None
