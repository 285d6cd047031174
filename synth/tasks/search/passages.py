"""Read passages: a file of them, or those that a question carries, with its supporting facts."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from corrigo.storage.errors import UserError
from corrigo.storage.readers.columns import structured
from corrigo.storage.readers.locations import Part
from corrigo.storage.readers.mending import storable
from corrigo.storage.readers.names import plain_name
from corrigo.storage.readers.rows import BadRow
from corrigo.storage.records.problems import Problem

CARRIED = ("context", "paragraphs", "passages", "ctxs", "documents", "metadata.context")
"""The columns in which HotpotQA, MuSiQue, DPR and FlashRAG keep a question's passages."""
SUPPORT = ("supporting_facts", "metadata.supporting_facts")
SENTENCE_END = re.compile(r"(?<=[^A-Z\s][.!?])\s+(?=[^a-z])|(?<=[。！？])")

_TITLES = ("title", "name", "heading")
_TEXTS = (
    *("text", "contents", "content", "passage", "paragraph_text", "paragraph", "page_content"),
    *("body", "snippet", "document", "sentences", "abstract", "chunk", "description"),
)
_LONGEST = 2000


class Passage(NamedTuple):
    title: str
    text: str

    @property
    def key(self) -> int:
        hashed = hashlib.blake2b(f"{self.title}\n{self.text}".encode(), digest_size=8)
        return int.from_bytes(hashed.digest()) >> 1


def passages_in(value: Any) -> Iterator[Passage]:
    """Those of a text, a row, a `[title, sentences]` pair, or a list of any of these."""
    match structured(value):
        case str(text):
            yield from _passage("", text)
        case [str(title), list(sentences)]:
            yield from _passage(title, sentences)
        case list(items) | tuple(items):
            for item in items:
                match item:
                    case [str(title), str(text)]:  # On its own, it would be two texts.
                        yield from _passage(title, text)
                    case _:
                        yield from passages_in(item)
        case Mapping() as row:
            yield from _of_row({plain_name(str(name)): cell for name, cell in row.items()})


def _of_row(row: dict[str, Any]) -> Iterator[Passage]:
    about = about if isinstance(about := structured(row.get("metadata")), dict) else {}
    title = next((row[name] for name in _TITLES if row.get(name)), about.get("title") or "")
    name = next((name for name in _TEXTS if row.get(name)), None)
    inner = [row[column] for column in (*CARRIED, "results") if row.get(column)]
    if name is None or (inner and "question" in row):
        # SQuAD's rows have a title beside their one `context`.
        heading = title if isinstance(title, str) else ""
        for one in (found for value in (*inner, about) if value for found in passages_in(value)):
            yield from _passage(one.title or heading, one.text)
    elif isinstance(title, list) and isinstance(
        row[name], list
    ):  # As the Hub stores HotpotQA: a list for each field.
        for one, text in zip(title, row[name], strict=False):
            yield from _passage(one, text)
    elif isinstance(row[name], Mapping):
        yield from passages_in(row[name])
    else:
        first, _, text = str(row[name]).strip().partition("\n")
        first = first.strip().strip('"')
        is_headed = name == "contents" and text and title in ("", first)  # As Search-R1's are.
        yield from _passage(first, text) if is_headed else _passage(title, row[name])


def _passage(title: object, text: object) -> Iterator[Passage]:
    whole = " ".join(map(str, text)) if isinstance(text, list) else str(text)
    if words := whole.split():
        yield Passage(storable(" ".join(str(title).split())), storable(" ".join(words)))


def read_passages(parts: Iterable[Part]) -> Iterator[Passage]:
    for part in parts:
        found, columns = False, list[str]()
        for row in part.rows():
            if isinstance(row, BadRow):
                raise UserError(
                    f"task.passages: {part.name}, line {row.line}: {row.reason}. "
                    "Mend or remove the row."
                )
            columns = columns or list(row.fields)
            for passage in passages_in(row.fields):
                found = True
                yield passage
        if not found:
            raise UserError(
                f"task.passages: {part.name} holds no passage. Its columns are: "
                f"{', '.join(columns[:40]) or 'none'}. Call the right one `text`."
            )


def in_pieces(passages: Iterable[Passage]) -> Iterator[Passage]:
    """A whole document is cut between sentences, so that a search gives the part that matches."""
    for title, text in passages:
        while len(text) > _LONGEST:
            ends = [end.end() for end in SENTENCE_END.finditer(text, 0, _LONGEST // 2)]
            end = ends[-1] if ends else text.rfind(" ", 0, _LONGEST // 2) + 1 or _LONGEST // 2
            yield Passage(title, text[:end].rstrip())
            text = text[end:]
        yield Passage(title, text)


def carried_by(problem: Problem) -> list[Passage]:
    spec = json.loads(problem.spec or "{}")
    return [passage for name in CARRIED for passage in passages_in(spec.get(name))]


def supporting(problem: Problem) -> list[Passage]:
    """The passages that the data set marks as evidence. One may be known by its title alone."""
    spec = json.loads(problem.spec or "{}")
    rows = (row for name in CARRIED if isinstance(spec.get(name), list) for row in spec[name])
    marked = [row for row in rows if isinstance(row, dict) and row.get("is_supporting")]
    facts: Any = next((spec[name] for name in SUPPORT if spec.get(name)), [])
    if isinstance(facts, dict):
        facts = facts.get("title", [])
    titles = (fact[0] if fact and isinstance(fact, list) else fact for fact in facts)
    texts = dict(carried_by(problem))
    named = dict.fromkeys(" ".join(title.split()) for title in titles if isinstance(title, str))
    return [*passages_in(marked), *(Passage(title, texts.get(title, "")) for title in named)]
