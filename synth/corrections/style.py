"""Make inserted text look like the attempt's own: list markers, thinking tags, the answer line."""

import re

from corrigo.storage import spans
from corrigo.storage.records.attempts import Attempt
from corrigo.synth.tasks.boxes import last_box

MARKER = re.compile(
    r"^[ \t]*(?:#{1,3}[ \t]+)?(?:\*\*Step[ \t]*\d+[:.]?\*\*:?|Step[ \t]*\d+[:.]|\d{1,2}[.)]|[-*•])"
    r"(?:[ \t]+|$)",
    re.IGNORECASE | re.MULTILINE,
)
ANSWER_LINE = re.compile(
    r"^[ \t]*(?P<label>####|A:|\**(?:(?:So|Thus|Therefore),? )?(?:the )?(?:final )?answer"
    r"(?: is\b:?|\**:)\**)[ \t]*(?P<value>\S[^\n]{0,60})$",
    re.IGNORECASE | re.MULTILINE,
)
_ANSWER_TWICE = re.compile(r"^#### (\S+)\s*\n(?=The answer is:? \1\.?$)", re.MULTILINE)
_ANNOTATION = re.compile(r"<<([^<>=\n]*)=[^<>\n]*>>")


def without_annotations(text: str) -> str:
    """Drop GSM8K's `<<48/2=24>>` notes, but keep a calculation that only the note shows."""

    def visible(note: re.Match[str]) -> str:
        before = text[: note.start()].rpartition("\n")[2].rstrip(" $\\€£")
        shown = before.endswith(tuple("=+-*/")) or re.search(r"\d ?[-+*/x×] ?\$?\d\S* \w+$", before)
        if shown or not re.search(r"\d[^\d]*[-+*/]", note[1]):
            return ""
        currency = "$" * text.endswith("$", 0, note.start())
        spaced = re.sub(r"(?<=[\d)])([-+*/])", r" \1 ", note[1])
        return f"{spaced} = {currency}"

    return _ANNOTATION.sub(visible, text)


def answering_once(text: str) -> str:
    """Some models end on `#### 72`, and then say the same again in words."""
    return _ANSWER_TWICE.sub("", text)


def opening_of(step: str) -> str:
    """The thinking tag and list marker that a replacement for this step inherits."""
    tag = spans.leading_tag(step) or step[: len(step) - len(step.lstrip("\n"))]
    marker = MARKER.match(step[len(tag) :])
    return tag + (f"{marker[0].rstrip()} " if marker else "")


def answer_line(attempt: Attempt, answer: str) -> str:
    """A last line in the form that the prompt asks for, or else that the attempt uses."""
    if wants_box(attempt):
        return f"The answer is $\\boxed{{{answer.strip('$')}}}$."
    if "Answer:" in attempt.prompt:
        return f"Answer: {answer}"
    labels = [line["label"] for line in ANSWER_LINE.finditer(attempt.response)]
    if labels and labels[-1].endswith((":", "#")):
        return f"{labels[-1]} {answer}"
    return f"The answer is {answer}."


def wants_box(attempt: Attempt) -> bool:
    asked = "\\boxed" in attempt.prompt + (attempt.system or "")
    return asked or last_box(attempt.response) is not None


def spoken(text: str) -> str:
    """Its words alone, with a space on both sides of each."""
    return " ".join(["", *re.findall(r"\w+", text.lower()), ""])
