"""ReAct's lines: `Thought:`, `Action:` and `Observation:`, numbered or not."""

import re
from collections.abc import Iterator

from corrigo.storage import spans


def _label(name: str) -> str:
    """Perhaps with a number, or in bold."""
    return rf"\*{{0,2}}{name}(?:[ ]?\d{{1,3}})?[ ]?\*{{0,2}}:(?:\*\*(?=\s))?"


_THOUGHT, _ACTION, _ANSWER = map(_label, ("Thought", "Action", "Final[ ]Answer"))
_OBSERVATION = _label("(?:Observation|API[ ]output)")
_FINISH = r"\s*(?i:finish)\["
_OWN_LINE = f"(?:{_THOUGHT}|{_ACTION}|{_ANSWER})"
_REST_OF_STEP = rf"(?:(?!\n(?:{_OBSERVATION}|{_OWN_LINE}))(?s:.))*"
ACTION = re.compile(
    rf"""^{_ACTION}(?!(?:\*\*)?{_FINISH})\s*(?:
        (?P<name>[\w.-]+)\[(?P<body>[^\n]*?)(?:\]\.?)?[ \t\r]*$
      | (?P<tool>[^\n]+?)\s*\n{_label("Action[ ]Input")}\s*(?P<input>{_REST_OF_STEP})
      | (?:```(?:json)?\s*)?(?P<object>\{{{_REST_OF_STEP}\}})(?:\s*```)?
      | (?P<command>[^\n`]+)$
    )""",
    re.VERBOSE | re.MULTILINE,
)
FINISH = re.compile(rf"^{_ACTION}{_FINISH}(?P<answer>[^\n]*?)(?:\]\.?)?[ \t\r]*$", re.MULTILINE)
"""It gives the answer, and so is no call."""
_ANY_ACTION = re.compile(f"^{_ACTION}", re.MULTILINE)
_OBSERVES = re.compile(f"^{_OBSERVATION}", re.MULTILINE)
_THINKS = f"^(?:{_THOUGHT}|{spans.OPENS})"
# A page that was retrieved may have such lines too. The model's are those that lead to its action.
_RESUMES = (
    re.compile(f"{_THINKS}(?:(?!{_THINKS}).)*?^(?:{_ACTION}|{_ANSWER})", re.MULTILINE | re.DOTALL),
    re.compile(f"^{_OWN_LINE}(?!.*?^{_OWN_LINE})", re.MULTILINE | re.DOTALL),
)
_STATED_REWARD = re.compile(
    rf"^(?:{_OBSERVATION}\s*)?(?i:episode finished.*|answer is (?:in)?correct\W*"
    r"|reward ?[=:] ?(?:true|false|-?[\d.]+))\s*\Z",
    re.MULTILINE,
)


def observations(text: str) -> Iterator[tuple[int, int]]:
    """Where each observation in a log starts and ends."""
    end = 0 if "Action" in text else len(text)
    while (action := _ANY_ACTION.search(text, end)) and (
        observation := _OBSERVES.search(text, action.end())
    ):
        start, limit = observation.start(), len(text)
        if (later := _ANY_ACTION.search(text, start)) and (
            following := _OBSERVES.search(text, later.end())
        ):
            limit = following.start()
        found = (pattern.search(text, observation.end(), limit) for pattern in _RESUMES)
        end = next((resumed.start() for resumed in found if resumed), limit)
        yield start, end


def without_reward(text: str) -> str:
    """A log without the last line in which its harness states the outcome."""
    stated = _STATED_REWARD.search(text, max(len(text) - 200, 0))
    if stated and (not text[: stated.start()].strip() or _ANY_ACTION.search(text)):
        return text[: stated.start()].rstrip()
    return text
