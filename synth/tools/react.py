"""ReAct's lines: `Thought:`, `Action:` and `Observation:`, numbered or not."""

import re
from collections.abc import Iterator

from corrigo.storage import spans

_NUMBER = r"(?: ?\d{1,3})? ?:"
_FINISH = r"\s*(?i:finish)\["
_OBSERVATION = rf"(?:Observation{_NUMBER}|API output:)"
_OWN_LINE = rf"(?:Thought{_NUMBER}|Action{_NUMBER}|Final Answer:)"
ACTION = re.compile(
    rf"""^Action(?:\ ?\d{{1,3}})?\ ?:(?!{_FINISH})\s*(?:
        (?P<name>[\w.-]+)\[(?P<body>[^\n]*?)(?:\]\.?)?[ \t\r]*$
      | (?P<tool>[^\n]+?)\s*\nAction(?:\ ?\d{{1,3}})?\ Input(?:\ ?\d{{1,3}})?:\s*
        (?P<input>(?:(?!\n(?:Observation|Thought|Action)\b)(?s:.))*)
      | (?:```(?:json)?\s*)?(?P<object>\{{(?:(?!\n(?:Observation|Thought|Action)\b)(?s:.))*\}})
        (?:\s*```)?
      | (?P<command>[^\n`]+)$
    )""",
    re.VERBOSE | re.MULTILINE,
)
FINISH = re.compile(rf"^Action{_NUMBER}{_FINISH}(?P<answer>[^\n]*?)(?:\]\.?)?[ \t\r]*$", re.M)
"""It gives the answer, and so is no call."""
_ANY_ACTION = re.compile(rf"^Action{_NUMBER}", re.MULTILINE)
_OBSERVES = re.compile(rf"^{_OBSERVATION}", re.MULTILINE)
# A page that was retrieved may have such lines too. The model's are those that lead to its action.
_RESUMES = (
    re.compile(
        rf"^(?:Thought{_NUMBER}|{spans.OPENS})(?:(?!^Thought{_NUMBER}|^(?:{spans.OPENS})).)*?"
        rf"^(?:Action{_NUMBER}|Final Answer:)",
        re.MULTILINE | re.DOTALL,
    ),
    re.compile(rf"^{_OWN_LINE}(?!.*^{_OWN_LINE})", re.MULTILINE | re.DOTALL),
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
