"""Which columns hold the question, and its text in a row."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from corrigo.storage.readers.chats import as_chat, asking_index
from corrigo.storage.readers.columns import Column, Sample, is_empty, value_at
from corrigo.storage.readers.format_requests import without_format_request
from corrigo.storage.readers.mending import mend
from corrigo.storage.readers.names import PROMPT_NAMES, QUESTION_NAMES

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_OPEN_CLAUSE = re.compile(r"(?:^|[.!?]\s+)(?:If|When|After|Given that)\b[^.!?]*$")


@dataclass(frozen=True, slots=True)
class QuestionColumns:
    parts: tuple[tuple[Column, ...], ...]
    """The parts to join. Each lists the columns that may hold it."""

    @property
    def columns(self) -> list[Column]:
        return [column for part in self.parts for column in part]


def find_question(sample: Sample) -> QuestionColumns | None:
    ranks = [_holding_questions(sample, names) for names in (*QUESTION_NAMES, PROMPT_NAMES)]
    instruction, given = (_holding_questions(sample, [name]) for name in ("instruction", "input"))
    if not ranks[0] and instruction and given:
        return QuestionColumns((instruction, given))
    best = next((rank for rank in ranks if rank), None)
    if best is None:
        chats = [c for c in sample.named("text") if any(map(as_chat, sample.values(c)))]
        return QuestionColumns(((chats[0],),)) if chats else None
    # In a file of mixed origin, a lesser name holds the questions of the rows that lack the best.
    lacking = Sample([row for row in sample.rows if all(is_empty(value_at(row, c)) for c in best)])
    best += tuple(
        column
        for rank in ranks
        for column in rank
        if column not in best and len(lacking.values(column)) == len(sample.values(column))
    )
    body = _holding_questions(sample, ("body", "context", "passage")) if ranks[0] else ()
    return QuestionColumns((body[:1], best) if body else (best,))


def question_text(value: Any, *, answered: bool = False) -> str:
    """The question in a text or a chat, less any template and request for an answer format."""
    if (chat := as_chat(value)) is not None:
        index = asking_index(chat, answered=answered)
        value = "" if index is None else chat[index].text
    if not isinstance(value, str):
        return ""
    text = unicodedata.normalize("NFC", mend(value)).replace("\r\n", "\n").strip()
    return without_format_request(_COLOURS.sub("", text))


def join_parts(parts: Sequence[str]) -> str:
    """A body and its question as one text. SVAMP's bodies often stop in mid-sentence."""
    text = ""
    for part in filter(None, parts):
        if not text or text in part:
            text = part
        elif "\n" in text or "\n" in part:
            text = f"{text}\n\n{part}"
        elif not text[-1].isalnum():
            text = f"{text} {part}"
        elif _OPEN_CLAUSE.search(text[-300:]) and re.match(r"(?:How|What|Which|Who)\b", part):
            text = f"{text}, {part[0].lower()}{part[1:]}"
        else:
            text = f"{text}{'.' if part[0].isupper() else ''} {part}"
    return text


def _holding_questions(sample: Sample, names: Sequence[str]) -> tuple[Column, ...]:
    """Those of the named columns that hold text or chats. A `problem` may be just a number."""
    return tuple(
        column
        for column in sample.named(*names)
        if any(not text.isdecimal() for text in map(question_text, sample.values(column)) if text)
    )
