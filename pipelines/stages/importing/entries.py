"""Read one row as a problem."""

import json
import re
from string import ascii_uppercase
from typing import Any, NamedTuple

from corrigo.pipelines.stages.importing.golds import (
    Gold,
    Unusable,
    equation_reference,
    gold_text,
    is_prose,
    marked_gold,
    read_gold,
    same_gold,
)
from corrigo.pipelines.stages.importing.layout import Layout, last_reply
from corrigo.pipelines.stages.importing.options import (
    letters_of,
    read_options,
    shuffled_options,
    with_options,
)
from corrigo.pipelines.stages.importing.tally import NoSample
from corrigo.storage.ids import digest
from corrigo.storage.readers.chats import as_chat
from corrigo.storage.readers.columns import Column, first_value, is_empty, structured, value_at
from corrigo.storage.readers.mending import mend, storable
from corrigo.storage.readers.questions import join_parts, question_text
from corrigo.storage.readers.rows import Fields, Row
from corrigo.storage.records.table import Json
from corrigo.synth.tasks.options import options_in

_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str, skipkeys=True)
_TOTAL = re.compile(
    r"(?:(?:grand |sub-?|overall )?totals?|sum|average|mean|count|summe|gesamt|totale|totaal|итого"
    r"|合计|总计|合計|합계)(?: \([^()]{0,30}\))?\s?[:：]?",
    re.IGNORECASE,
)


class Entry(NamedTuple):
    question: str
    answer: str | None
    """None where the row gives no gold."""
    reference: str | None
    spec: Json | None = None
    shuffled: bool = False
    """Whether the order of the options is Corrigo's own."""
    by_task: bool = False
    """Whether the spec alone says which problem it is, however its attempts word the question."""


def read_entry(row: Row, layout: Layout) -> Entry:
    parts = [_question_part(row, columns, layout) for columns in layout.question.parts]
    if _is_total(row.fields, parts):
        raise NoSample("the row is a spreadsheet's total")
    if not any(parts) or (not parts[-1] and _needs_last_part(layout)):
        raise Unusable("the question is empty")
    question = parts[0] if len(parts) == 1 else join_parts(parts)
    if layout.kind.rewarded:
        task = _task(row.fields, layout)
        return Entry(question, "", None, as_json(task) if task else None, by_task=bool(task))
    options = read_options(row.fields, layout.options) if layout.options else []
    if options:
        question = with_options(question, options)
    given = {name: value_at(row.fields, column) for name, column in layout.spec.items()}
    spec = {name: structured(value) for name, value in given.items() if not is_empty(value)}
    gold, shuffled = _gold(row, layout, options, spec), False
    if gold and layout.distractors and not options_in(question):
        options = shuffled_options(question, gold.answer, row.fields, layout.distractors)
        if shuffled := bool(options):
            question = with_options(question, options)
            gold = Gold(ascii_uppercase[options.index(gold.answer)], gold.worked)
    # An attempt may leave both to the problem that has its question.
    lacks_spec = (layout.kind.spec or layout.kind.one_of) and not layout.spec
    if gold is None and (layout.kind.needs_gold or lacks_spec):
        return Entry(question, None, None)
    gold = gold or Gold("")
    if lacking := [name for name in layout.kind.spec if name not in spec]:
        raise Unusable(f"the row's `{lacking[0]}` is empty")
    question = layout.kind.pose(question, spec)
    if fault := layout.kind.gold_fault(gold.answer):
        raise Unusable(fault)
    stored = Json(json.dumps(json.loads(as_json(spec)), sort_keys=True)) if spec else None
    return Entry(question, gold.answer, _reference(row.fields, layout, gold), stored, shuffled)


class Entries:
    """Reads rows in turn. The attempts at a problem mostly come together, and share one reading."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        columns = (*layout.answer, *layout.reference, *layout.equation, *layout.options)
        columns += (*layout.distractors, *layout.spec.values(), *layout.task_id)
        self._keys = {column[0] for column in (*layout.question.columns, *columns)}
        self._last: tuple[list[object], Entry] | None = None

    def read(self, row: Row) -> Entry:
        # Only text is compared: 1000, 1e3 and 1000.0 are equal, and are not one gold.
        cells = [v if isinstance(v := row.fields.get(k, ""), str) else object() for k in self._keys]
        if self._last is None or self._last[0] != cells:
            self._last = cells, read_entry(row, self.layout)
        return self._last[1]


def as_json(value: Any) -> Json:
    return Json(storable(_ENCODER.encode(value)) if value else "{}")


def _task(fields: Fields, layout: Layout) -> dict[str, str]:
    """What the attempts at one task share, if that is not just the question."""
    if (given := first_value(fields, layout.task_id)) is not None:
        name = gold_text(given) if isinstance(given, str | int | float) else as_json(given)
        name = re.sub(r"^(\d+)\.0$", r"\1", name)  # As a column with gaps is saved.
        is_ambiguous = name.isdecimal() and layout.environment
        return (
            {"environment": layout.environment, "task_id": name}
            if is_ambiguous
            else {"task_id": name}
        )
    prompts = (column for column in layout.question.columns if column not in layout.response)
    chat = as_chat(first_value(fields, prompts)) or []
    if any(message.role == "assistant" and message.closed for message in chat):
        return {"conversation": digest([(m.role, m.text, as_json(m.calls)) for m in chat])}
    return {}


def _is_total(fields: Fields, question: list[str]) -> bool:
    """Its label stands in the question's column, or in another while that is at most a number."""
    cells = fields.values() if re.fullmatch(r"[\d.,]*", "".join(question)) else question
    return any(isinstance(cell, str) and _TOTAL.fullmatch(cell.strip()) for cell in cells)


def _needs_last_part(layout: Layout) -> bool:
    """A body is nothing without its question. An instruction may well have no input."""
    return any("question" in column[-1].lower() for column in layout.question.parts[-1])


def _question_part(row: Row, columns: tuple[Column, ...], layout: Layout) -> str:
    texts = {
        column: text
        for column in columns
        if (text := question_text(value_at(row.fields, column), answered=column in layout.response))
    }
    if len(texts) > 1 and len({" ".join(text.split()) for text in texts.values()}) > 1:
        raise layout.ambiguity("question", row.line, texts)
    return next(iter(texts.values()), "")


def _gold(row: Row, layout: Layout, options: list[str], spec: dict[str, Any]) -> Gold | None:
    """What the kind reads beside the gold is added to `spec`."""
    golds: dict[Column, Gold] = {}
    for column in layout.answer:
        value = last_reply(value_at(row.fields, column))
        if is_empty(value):
            continue
        if isinstance(value, str) and value.startswith(('["', "['")):
            value = structured(value)
        own = None if options or layout.answer_is_marked else layout.kind.read_gold(value)
        gold = Gold(mend(own[0])) if own else read_gold(value)
        spec |= own[1] if own else {}
        if layout.answer_is_marked and gold.worked is None and is_prose(gold.answer):
            raise Unusable("the solution marks no final answer, by `####` or `\\boxed{}`")
        if options:
            gold = Gold(
                letters_of(gold.answer, options, layout.first_position, layout.kind), gold.worked
            )
        golds[column] = gold
    if len(golds) < 2:
        return next(iter(golds.values()), None)
    first = next(iter(golds.values()))
    if not all(same_gold(first.answer, gold.answer) for gold in golds.values()):
        raise layout.ambiguity("answer", row.line, {c: gold.answer for c, gold in golds.items()})
    return Gold(first.answer, next((gold.worked for gold in golds.values() if gold.worked), None))


def _reference(fields: Fields, layout: Layout, gold: Gold) -> str | None:
    value = last_reply(first_value(fields, layout.reference))
    if isinstance(value, list) and all(isinstance(step, str) for step in value):
        value = "\n".join(value)
    if isinstance(value, str) and not same_gold(text := gold_text(value), gold.answer):
        marked = marked_gold(text)
        return marked.worked if marked and same_gold(marked.answer, gold.answer) else text
    if layout.source.columns.get("reference", "") is None:
        return None
    return gold.worked or equation_reference(
        first_value(fields, layout.equation), gold.answer, layout.kind
    )
