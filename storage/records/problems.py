"""Problems, and the input rows that could not become one."""

from dataclasses import dataclass
from typing import Annotated

from corrigo.storage.records.table import Json, added, table

TOPIC_KEYS = ("topic", "subject", "domain", "category", "type")
"""The keys of a problem's `meta` that usually name its topic."""


@table("problems", key="id")
@dataclass(frozen=True, slots=True, kw_only=True)
class Problem:
    """A question with its gold answer. Screened-out problems stay here; see `decisions`."""

    id: Annotated[str, "Hash of the normalised question, the gold as imported and any spec"]
    question: Annotated[str, "The question, with no answer-format instruction"]
    answer: Annotated[str, "The gold answer in force"]
    imported_answer: Annotated[
        str | None, "The gold as imported, if an override replaced or confirmed it"
    ] = None
    spec: Annotated[
        Json | None, "What else its kind needs to pose or judge it, such as aliases or tests"
    ] = added()
    reference: Annotated[str | None, "A worked solution, if the source has one"] = None
    source: Annotated[str, "The file or dataset that it first came from"]
    line: Annotated[int | None, "Its line or row there, from 1"] = None
    meta: Annotated[Json, "The source's other columns"] = Json("{}")


@table("set_aside")
@dataclass(frozen=True, slots=True, kw_only=True)
class SetAside:
    """An input row that could not be imported."""

    source: Annotated[str, "The file or dataset"]
    line: Annotated[int, "The line or row there, from 1"]
    reason: Annotated[str, "Why it could not be used"]
    excerpt: Annotated[str, "How the row starts"]
