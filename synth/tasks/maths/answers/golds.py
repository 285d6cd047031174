"""Tell whether a gold answer can be judged against."""

import re

_PLACEHOLDER = re.compile(r"None|NA|(?i:nil|<na>|nat|unknown)|#[A-Z/0]{3,6}[!?]")
# These count in any case and dress. They are matched without `_SPACING`.
_NO_RESULT = re.compile(
    r"nan|null|n/a|tb[ad]|todo|missing|omitted|invalid|placeholder"
    r"|(?:answers?)?(?:(?:may|will)vary|varies)"
    r"|(?:answer)?not(?:found|available|given|provided|applicable|specified|stated)"
    r"|no(?:final)?(?:answer|result)(?:found|given|provided|needed|required|available)?"
    r"|(?:see|as)(?:the|shown)?(?:above|below|solution|proof|explanation|figure)(?:above|below)?"
    r"|(?:hence|thus|the)?(?:statement|claim|inequality|identity|result)?(?:is)?"
    r"(?:prove[dn]|shown|proof(?:is)?(?:completed?|done|omitted)?)|qed|as(?:required|desired)"
    r"|\\(?:blacksquare|square|box|qed|qedsymbol|checkmark)"
    r"|略|无答案|暂无|证毕|得证|(?:证明|答案)?(?:略|详?见(?:解析|解答|详解))"
)
_DRESSING = re.compile(r"\\(?:boxed|fbox|text|textbf|mathrm|mbox|quad|left|right)(?![a-zA-Z])")
_SPACING = re.compile(r"[\s${}.。\[\]*]|\\[()]|(?<=[a-z]{2})[_-]")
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
    bare = _SPACING.sub("", _DRESSING.sub("", gold[:200]).lower())
    if _PLACEHOLDER.fullmatch(gold) or _NO_RESULT.fullmatch(bare):
        return f"the gold is `{gold}`, which stands for a missing value or a proof"
    if not _CONTENT.search(_DRESSING.sub("", gold)):
        return "the gold holds no number, symbol or word"
    braces = _ESCAPED.sub("", gold)
    if braces.count("{") != braces.count("}"):
        return "the gold's braces do not pair up"
    if _CUT_OFF.search(gold[-120:].rstrip("$")):
        return "the gold is cut off"
    return None
