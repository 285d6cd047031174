"""Find the answer that a response finally commits to."""

import re

from corrigo.synth.verifier.boxes import last_box

_NUMBER = re.compile(r"(?<![\w)])-?\d[\d,]*(?:\.\d+)?(?:/\d+)?")


def final_answer(response: str) -> str | None:
    """The answer that the response ends on, or None if it gives none."""
    text = response.rpartition("</think>")[2]
    numbers = _NUMBER.findall(text)
    return last_box(text) or (numbers[-1].rstrip(",") if numbers else None)
