"""Stream inputs into staged records, which `merging` then sets against the corpus."""

import functools
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

from corrigo.pipelines.build import Build
from corrigo.pipelines.stages.importing.choosing import choose_layout
from corrigo.pipelines.stages.importing.entries import Entries, Entry, as_json
from corrigo.pipelines.stages.importing.golds import Unusable
from corrigo.pipelines.stages.importing.inputs import NamedInput
from corrigo.pipelines.stages.importing.layout import Layout
from corrigo.pipelines.stages.importing.responses import Response, read_responses
from corrigo.pipelines.stages.importing.tally import Tally
from corrigo.storage.errors import UserError
from corrigo.storage.ids import digest, problem_id
from corrigo.storage.readers.mending import storable
from corrigo.storage.readers.reading import sampled
from corrigo.storage.readers.rows import EXCERPT_CHARACTERS, BadRow, Fields, Row
from corrigo.storage.records.accounts import Done
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.decisions import Decision
from corrigo.storage.records.problems import Problem, SetAside

_PROGRESS_ROWS = 1024
_ASKED = """
SELECT id, question, id IN (
    SELECT problem_id FROM ledger WHERE stage = 'import' AND list_contains($bases, basis)
) AS named
FROM problems
WHERE named OR id NOT IN (SELECT subject_id FROM decisions WHERE stage = 'import' AND NOT kept)
"""
# The rows of one problem mostly come together, so its id is seldom worked out twice.
_problem_id = functools.lru_cache(maxsize=256)(problem_id)


class Intake:
    """Holds ids, never texts, so that memory grows by about 100 bytes a row."""

    def __init__(self, build: Build, taken: dict[str, bool], of_problems: list[str]) -> None:
        self.writer = build.draft.writer()
        self.sources: list[str] = []
        """The inputs that were read."""
        self._build = build
        self._of_problems = of_problems
        """The bases of the recipe's `problems`, once those are in the draft."""
        self._taken = taken
        """The problems named so far, each with whether a reference for it has been staged."""

    @property
    def full(self) -> bool:
        limit = self._build.recipe.limit
        return limit is not None and len(self._taken) >= limit

    def read(self, named: NamedInput, basis: str) -> list[str]:
        """Stage an input's records. Gives the problems that it names."""
        progress = self._build.progress
        tally = Tally(named.name, self._build.recipe.importing.max_bad_share)
        self.sources.append(named.name)
        sample, rows = sampled(named.part.rows())
        if not sample.rows:
            first = next(rows, None)
            if isinstance(first, BadRow):
                raise UserError(f"{named.name} has no readable row. Line {first[0]}: {first[1]}.")
            progress.warn(f"{named.name} has no rows.")
            return []
        layout = choose_layout(sample, named.source, named.name, attempts=named.holds_attempts)
        progress.start("import", None)
        try:
            self.writer.add(self._records(rows, layout, named.holds_attempts, tally))
        finally:
            progress.advance(tally.rows % _PROGRESS_ROWS)
            progress.finish()
        tally.check()
        tally.report(progress, layout.describe())
        self.writer.add(_accounts(tally, basis, named.holds_attempts))
        return list(tally.problems)

    def _records(
        self, rows: Iterable[Row | BadRow], layout: Layout, attempts: bool, tally: Tally
    ) -> Iterator[object]:
        used = {c[0] for columns in layout.by_role().values() for c in columns if len(c) == 1}
        used -= {column[0] for column in layout.equation}
        if attempts:
            used |= {column[0] for column in (*layout.response, *layout.steps)}
        entries, occurrences = Entries(layout), Counter[int]()
        for row in rows:
            if self.full and not attempts:
                tally.cut_short = True
                return
            tally.rows += 1
            if tally.rows % _PROGRESS_ROWS == 0:
                self._build.progress.advance(_PROGRESS_ROWS)
            if isinstance(row, Row):
                try:
                    meta = {key: value for key, value in row.fields.items() if key not in used}
                    yield from self._of_row(row, meta, entries, tally, attempts, occurrences)
                    continue
                except Unusable as fault:
                    row = BadRow(row.line, str(fault), as_json(row.fields)[:EXCERPT_CHARACTERS])
            reason, excerpt = storable(row.reason), storable(row.excerpt)
            aside = SetAside(source=layout.name, line=row.line, reason=reason, excerpt=excerpt)
            tally.set_aside(aside)
            yield aside

    def _of_row(
        self,
        row: Row,
        meta: Fields,
        entries: Entries,
        tally: Tally,
        attempts: bool,
        occurrences: Counter[int],
    ) -> Iterator[object]:
        entry, layout = entries.read(row), entries.layout
        if entry.answer is not None:
            key: str | None = _problem_id(entry.question, entry.answer)
            tally.see_gold(row.line, entry.answer)
        elif attempts:
            key = self._asking(entry.question)
        else:
            raise Unusable("the gold is empty")
        if key is None or (self.full and key not in self._taken):
            return
        responses = read_responses(row, layout, meta) if attempts else []
        tally.problems[key] += 1
        has_reference = self._taken.get(key)
        if has_reference is None or (entry.reference and not has_reference):
            self._taken[key] = entry.reference is not None
            if entry.answer is not None:
                yield Problem(
                    id=key,
                    question=entry.question,
                    answer=entry.answer,
                    reference=entry.reference,
                    source=layout.name,
                    line=row.line,
                    meta=as_json(_about_the_problem(meta, responses)),
                )
        for response in responses:
            first = digest("imported", key, response.model, response.reply.text)
            occurrence = occurrences.get(same := int(first, 16), 0)
            occurrences[same] = occurrence + 1
            tally.attempts += 1
            attempt_id = digest(first, occurrence) if occurrence else first
            yield self._attempt(attempt_id, key, entry, response, row, tally)

    def _attempt(
        self, id: str, problem: str, entry: Entry, response: Response, row: Row, tally: Tally
    ) -> Attempt:
        task = self._build.recipe.task
        return Attempt(
            id=id,
            problem_id=problem,
            model=response.model,
            # For now only an order. Merging numbers the attempts of each problem and model by it.
            sample_index=(len(self.sources) << 40) + tally.attempts,
            system=response.system if response.prompt or response.system else task.system,
            prompt=response.prompt or task.prompt(entry.question),
            response=response.reply.text,
            steps=response.reply.steps,
            turns=response.reply.turns,
            finish_reason=response.finish_reason,
            source=tally.name,
            line=row.line,
            meta=as_json(response.meta),
        )

    def _asking(self, question: str) -> str | None:
        """The problem of an attempt that has no gold. None if it may lie beyond the limit."""
        key = self._by_question.get(_question_key(question))
        if key == "":
            raise Unusable("the row has no gold, and problems with this question have several")
        if key is None and not self.full:
            raise Unusable("the row has no gold, and no problem in `problems` has its question")
        return key

    @functools.cached_property
    def _by_question(self) -> dict[str, str]:
        """Problem ids, or "" where golds compete. The recipe's problems go before older ones."""
        found: dict[bool, dict[str, str]] = {True: {}, False: {}}
        for problem in self._build.draft.rows(_ASKED, bases=self._of_problems):
            ids, key = found[problem["named"]], _question_key(problem["question"])
            ids[key] = "" if key in ids else problem["id"]
        return found[False] | found[True]


def _question_key(question: str) -> str:
    return _problem_id(unicodedata.normalize("NFKC", question).casefold(), "")


def _about_the_problem(meta: Fields, responses: list[Response]) -> Fields:
    """Beside one response, a column may be about either. Beside many, lists are about those."""
    if len(responses) == 1:
        return {}
    return {k: v for k, v in meta.items() if not responses or responses[0].meta.get(k) is v}


def _accounts(tally: Tally, basis: str, attempts: bool) -> Iterator[object]:
    for key, rows in tally.problems.items():
        yield Done(stage="import", subject_id=key, problem_id=key, basis=basis)
        if rows > 1 and not attempts:
            yield Decision(
                subject_id=key,
                problem_id=key,
                stage="import",
                filter="repeat",
                kept=True,
                reason=f"{rows} rows of one file are this same problem; it is kept once",
                score=rows,
            )
