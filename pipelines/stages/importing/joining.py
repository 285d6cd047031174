"""Find the question of an attempt that lacks one, or has it inside a longer prompt."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import pyarrow as pa

from corrigo.pipelines.stages.importing.agent_logs import as_chat_rows
from corrigo.pipelines.stages.importing.choosing import choose_layout
from corrigo.pipelines.stages.importing.entries import Entry, read_entry
from corrigo.pipelines.stages.importing.golds import Unusable
from corrigo.pipelines.stages.importing.inputs import NamedInput
from corrigo.pipelines.stages.importing.layout import Layout
from corrigo.storage.draft import Draft
from corrigo.storage.errors import UserError
from corrigo.storage.readers.columns import Sample, dotted, is_empty, value_at
from corrigo.storage.readers.questions import find_question
from corrigo.storage.readers.reading import sampled
from corrigo.storage.readers.rows import EXCERPT_CHARACTERS, BadRow, Fields, Row
from corrigo.synth.tasks.kind import TaskKind

_IDS = ("custom_id", "problem_id", "question_id", "unique_id", "task_id", "id", "idx")
_PROMPTS_TRIED = 8
_INSIDE = """
SELECT prompt, gold, question, answer FROM prompts JOIN problems ON contains(prompt, question)
WHERE id IN (
    SELECT problem_id FROM ledger WHERE stage = 'import' AND list_contains($bases::TEXT[], basis)
)
"""


class ById:
    """Gives a row with no question the request or the problem that has the same id."""

    def __init__(
        self, requests: Sequence[NamedInput], problems: Sequence[NamedInput], kind: TaskKind
    ) -> None:
        self._requests, self._problems, self._kind = requests, problems, kind
        self._indexes: dict[str, dict[str, Fields]] = {}

    def rows(self, named: NamedInput) -> Iterator[Row | BadRow]:
        sample, rows = sampled(as_chat_rows(named.part.rows()))
        name = next((name for name in _IDS if sample.named(name)), None)
        if name is None or "question" in named.source.columns or find_question(sample):
            return rows
        if name not in self._indexes:
            self._indexes[name] = self._index(name)
        if not (index := self._indexes[name]):
            if name != "custom_id":
                return rows
            raise UserError(
                f"{named.name} is a batch's output, which does not repeat the questions. Name its "
                "input file too, as in `attempts: [input.jsonl, output.jsonl]`, or give "
                "`problems` whose `id` is the `custom_id`."
            )
        column = sample.named(name)[0]

        def joined(row: Row) -> Row | BadRow:
            key = _key(value_at(row.fields, column))
            if key in index:
                return Row(row.line, index[key] | row.fields)
            reason = f"no request or problem has the {dotted(column)} `{key[:60]}`"
            return BadRow(row.line, reason, str(row.fields)[:EXCERPT_CHARACTERS])

        return (joined(row) if isinstance(row, Row) else row for row in rows)

    def _index(self, name: str) -> dict[str, Fields]:
        index: dict[str, Fields] = {}
        requests = name == "custom_id" and self._requests
        for named in requests or self._problems:
            for line, key, fields in (
                _requests_in(named) if requests else _questions_in(named, name, self._kind)
            ):
                if index.setdefault(key, fields) != fields:
                    raise UserError(
                        f"{named.name}, line {line}: the id `{key[:60]}` already stands for "
                        "another question, so the attempts that have it cannot be placed. Import "
                        "one batch in each build, or make the ids unique."
                    )
        return index


def _requests_in(named: NamedInput) -> Iterator[tuple[int, str, Fields]]:
    for row in named.part.rows():
        if isinstance(row, Row):
            fields = {
                key: value for key, value in row.fields.items() if key not in ("method", "url")
            }
            yield row.line, _key(fields.get("custom_id")), fields


def _questions_in(
    named: NamedInput, name: str, kind: TaskKind
) -> Iterator[tuple[int, str, Fields]]:
    sample, rows = sampled(named.part.rows())
    # A bare `id` or `idx` may number the attempts, so it matches only a column of that name.
    columns = sample.named(name, *(_IDS if name.endswith("_id") else ()))
    if not columns:
        return
    layout = choose_layout(sample, named.source, named.name, kind, attempts=False)
    for row in rows:
        if isinstance(row, Row) and (key := _key(value_at(row.fields, columns[0]))):
            with suppress(Unusable):
                entry = read_entry(row, layout)
                # Options that have no order yet go along as they are: the attempt did not see ours.
                asked = (*layout.question.columns, *layout.answer, *layout.distractors)
                own = {column[0]: row.fields.get(column[0]) for column in asked}
                yield row.line, key, own if entry.shuffled else {"question": entry.question}


def _key(value: object) -> str:
    return "" if is_empty(value) else str(value).strip()


class Wrappers:
    """The words that a file's prompts put around the questions of the recipe's problems.

    Words count as a wrapper if they stand around two problems, or around one whose gold the row
    has. Otherwise they may be part of another question, such as "Then double it."
    """

    def __init__(self, draft: Draft, bases: list[str], sample: Sample, layout: Layout) -> None:
        self._draft, self._bases, self._sample, self._layout = draft, bases, sample, layout

    def inside(self, prompt: str) -> Iterator[str]:
        for before, after in self._found:
            if prompt.startswith(before) and prompt.endswith(after):
                yield prompt[len(before) : len(prompt) - len(after)]

    @functools.cached_property
    def _found(self) -> list[tuple[str, str]]:
        entries = list(itertools.islice(dict.fromkeys(self._entries()), _PROMPTS_TRIED))
        prompts = pa.table(
            {
                "prompt": pa.array([entry.question for entry in entries], pa.string()),
                "gold": pa.array([entry.answer for entry in entries], pa.string()),
            }
        )
        around, sure = defaultdict[tuple[str, str], set[str]](set), set()
        for row in self._draft.rows(_INSIDE, prompts=prompts, bases=self._bases):
            before, _, after = row["prompt"].rpartition(row["question"])
            if (before or after) and row["gold"] in (None, row["answer"]):
                around[before, after].add(row["question"])
                sure |= {(before, after)} if row["gold"] else set()
        return sorted(words for words, seen in around.items() if len(seen) > 1 or words in sure)

    def _entries(self) -> Iterator[Entry]:
        for fields in self._sample.rows:
            with suppress(Unusable, UserError):
                yield read_entry(Row(0, fields), self._layout)
