"""A gold answer from however a file gives it, and the worked solution that may come with it."""

import datetime
import re
from decimal import Decimal
from typing import Any, NamedTuple

from corrigo.storage.readers.mending import mend
from corrigo.storage.readers.rows import Written
from corrigo.synth.tasks.boxes import boxes, last_box
from corrigo.synth.tasks.kind import TaskKind

_CLOSING_LINE = re.compile(
    r"(?:(?:^|(?<=\s))####|\n(?:A|Answer|Final [Aa]nswer):|\bThe (?:final )?answer is:?)"
    r"[ \t]*+(?P<gold>[^\n#][^\n]{0,300})\Z"
)
_NUMBER_STARTS, _NUMBER_ENDS = re.compile(r"(?<![\d.])"), re.compile(r"(?!\d|\.\d*[1-9])")
_SPELLING = re.compile(r"[\s$]|\\(?:left|right|[!,;$])|(?<=\\)[dt](?=frac)|(?<=\d),(?=\d{3})|\.0+$")
_BETWEEN_PARTS = re.compile(r"[$ ]{0,4}(?:,|,? ?(?:and|or))[$ ]{0,4}")
_ARITHMETIC = re.compile(r"(?:[a-zA-Z] ?=)?(?P<sum>[\d\s.()+\-*/]{3,500})")


class Unusable(Exception):
    """Why a row cannot be imported."""


class Gold(NamedTuple):
    answer: str
    worked: str | None = None
    """The solution that it was taken from, if there was more to that than the answer."""


def read_gold(value: Any) -> Gold:
    text = gold_text(value)
    if text.endswith("####"):
        raise Unusable("the gold after `####` is empty")
    return marked_gold(text) or Gold(text)


def gold_text(value: Any) -> str:
    """Text stays as it is. Only what the file typed as a number loses its `.0`."""
    if isinstance(value, str):
        return mend(value).replace("\r\n", "\n").strip()
    if isinstance(value, Written):
        return re.sub(r"\.0+$", "", value.text)
    if isinstance(value, float):
        if not abs(value) < 1e15:
            raise Unusable(f"the gold {value} is stored as a float, which loses digits. Use text")
        value = Decimal(repr(value))
    if isinstance(value, Decimal):
        text = format(value, "f")
        return text.rstrip("0").rstrip(".") if "." in text else text
    if isinstance(value, int):
        return str(value)
    if isinstance(value, list):
        parts = [f"({gold_text(v)})" if isinstance(v, list) else gold_text(v) for v in value]
        spellings_of_one = all(same_gold(part, parts[0]) for part in parts) and any(
            part != parts[0] for part in parts
        )
        return parts[0] if spellings_of_one else ", ".join(parts)
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        raise Unusable(
            f"the gold is stored as the date or time {value}, as a spreadsheet does to 1/2. "
            "Format the column as text and type it again"
        )
    raise Unusable("the gold is missing" if value is None else "the gold is not text or a number")


def marked_gold(solution: str) -> Gold | None:
    """The answer that a solution marks as its own: after `####`, boxed, or in a closing line."""
    closing = _CLOSING_LINE.search(solution, max(0, len(solution) - 400))
    hashed = closing is not None and closing[0].startswith("####")
    if not hashed and (found := [box for box in boxes(solution) if box.content]):
        # Boxes side by side, as in "\boxed{2} or \boxed{3}", are the parts of one answer.
        first = len(found) - 1
        while first and _BETWEEN_PARTS.fullmatch(
            solution, found[first - 1].end, found[first].start
        ):
            first -= 1
        around = solution[: found[first].start] + solution[found[-1].end :]
        answer = ", ".join(dict.fromkeys(box.content for box in found[first:]))
        return Gold(answer, solution if around.strip("$ .\n\\[]()") else None)
    if closing is None:
        return None
    answer, body = closing["gold"].strip(), solution[: closing.start()].rstrip()
    if hashed:
        answer = last_box(answer) or answer.split(" The answer is")[0]
    else:
        answer = answer.removesuffix(".")
    # The closing line goes only if the line before it already states the answer.
    stated = _states(body.rpartition("\n")[2].replace(",", ""), answer.replace(",", ""))
    return Gold(answer, (body if stated else solution) if body else None)


def _states(line: str, answer: str) -> bool:
    """Whether a line holds the answer, and not just as part of a longer number."""
    start = -1
    while (start := line.find(answer, start + 1)) >= 0:
        if _NUMBER_STARTS.match(line, start) and _NUMBER_ENDS.match(line, start + len(answer)):
            return True
    return False


def same_gold(one: str, other: str) -> bool:
    """Whether two golds differ in spelling at most."""
    return one == other or _SPELLING.sub("", one) == _SPELLING.sub("", other)


def is_prose(text: str) -> bool:
    """Whether text reads as working, and not as an answer."""
    return len(re.findall(r"(?<![\\\w])[a-zA-Z]{2,}\s", text[:2000])) >= 8 or (
        "=" in text and ("\n" in text or bool(re.search(r"\d ?[-+*/x] ?\$?\d+ ?= ?\$?\d", text)))
    )


def equation_reference(equation: Any, gold: str, kind: TaskKind) -> str | None:
    """`( 76.0 - 25.0 )` and 51 as `76 - 25 = 51`, unless that is false or works nothing out."""
    match = _ARITHMETIC.fullmatch(equation.strip()) if isinstance(equation, str) else None
    if match is None or not re.search(r"[\d)]\s*[-+*/]", match["sum"]):
        return None
    text = re.sub(r"(?<=\d)\.0+(?!\d)|\s+", "", match["sum"])
    text = re.sub(r"(?<=[\d)])([-+*/])", r" \1 ", text)
    while _is_bracketed(text):
        text = text[1:-1]
    line = f"{text} = {gold}"
    return None if kind.slip_in("", [line]) else line


def _is_bracketed(text: str) -> bool:
    depth = 0
    for position, character in enumerate(text, 1):
        depth += (character == "(") - (character == ")")
        if depth == 0:
            return position == len(text) > 1
    return False
