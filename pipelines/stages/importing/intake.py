"""Stream inputs into staged records, which `merging` then sets against the corpus."""

import functools
import inspect
import re
import unicodedata
from collections.abc import Iterable, Iterator

from corrigo.pipelines.build import Build
from corrigo.pipelines.stages.importing.choosing import choose_layout
from corrigo.pipelines.stages.importing.entries import Entries, Entry, as_json
from corrigo.pipelines.stages.importing.golds import Unusable
from corrigo.pipelines.stages.importing.identities import Identities
from corrigo.pipelines.stages.importing.inputs import NamedInput
from corrigo.pipelines.stages.importing.joining import ById, Wrappers
from corrigo.pipelines.stages.importing.layout import Layout
from corrigo.pipelines.stages.importing.responses import Response, read_responses
from corrigo.pipelines.stages.importing.tally import NoSample, Tally
from corrigo.storage.errors import UserError
from corrigo.storage.ids import problem_id
from corrigo.storage.readers.columns import dotted
from corrigo.storage.readers.mending import storable
from corrigo.storage.readers.names import names_a_prompt
from corrigo.storage.readers.reading import sampled
from corrigo.storage.readers.rows import EXCERPT_CHARACTERS, BadRow, Fields, Row
from corrigo.storage.records.accounts import Done
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.decisions import Decision
from corrigo.storage.records.problems import Problem, SetAside
from corrigo.synth.tools.react import FINISH

_PROGRESS_ROWS = 1024
_ASKED = """
SELECT id, question, id IN (
    SELECT problem_id FROM ledger WHERE stage = 'import' AND list_contains($bases, basis)
) AS named
FROM problems
WHERE named OR id NOT IN (SELECT subject_id FROM decisions WHERE stage = 'import' AND NOT kept)
"""


class Intake:
    """Holds ids, never texts, so that memory grows by about 100 bytes a row."""

    def __init__(
        self,
        build: Build,
        taken: dict[str, bool],
        of_problems: list[str],
        ids: Identities,
        by_id: ById,
    ) -> None:
        self.writer = build.draft.writer()
        self.sources: list[str] = []
        """The inputs that were read."""
        self._build, self._ids, self._by_id = build, ids, by_id
        self._wrappers: Wrappers | None = None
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
        is_file = named.source.generator is None  # Only a file can be misread.
        tally = Tally(named.name, self._build.recipe.importing.max_bad_share if is_file else 1)
        self.sources.append(named.name)
        sample, rows = sampled(
            self._by_id.rows(named) if named.holds_attempts else named.part.rows()
        )
        if not sample.rows:
            first = next(rows, None)
            if isinstance(first, BadRow):
                raise UserError(f"{named.name} has no readable row. Line {first[0]}: {first[1]}.")
            progress.warn(f"{named.name} has no rows.")
            return []
        kind = self._build.verifier.kind
        layout = choose_layout(
            sample, named.source, named.name, kind, attempts=named.holds_attempts
        )
        wrapped = self._of_problems and names_a_prompt(layout.question.columns[0])
        draft = self._build.draft
        self._wrappers = Wrappers(draft, self._of_problems, sample, layout) if wrapped else None
        if sample.is_evaluation_log:
            rows = _under_one_filter(rows)
        self._ids.start_file()
        progress.start("import", None)
        try:
            self.writer.add(self._records(rows, layout, named.holds_attempts, tally))
        finally:
            progress.advance(tally.rows % _PROGRESS_ROWS)
            progress.finish()
        tally.check()
        tally.report(progress, layout.describe())
        if kind.rewarded:
            tally.doubt_scale(progress, kind.limits.full_reward)
        self.writer.add(_accounts(tally, basis, named.holds_attempts))
        return list(tally.problems)

    def _records(
        self, rows: Iterable[Row | BadRow], layout: Layout, attempts: bool, tally: Tally
    ) -> Iterator[object]:
        used = {c[0] for columns in layout.by_role().values() for c in columns if len(c) == 1}
        used -= {column[0] for column in (*layout.equation, *layout.revision)}
        if attempts:
            used |= {column[0] for column in (*layout.response, *layout.steps)}
        entries = Entries(layout)
        for row in rows:
            if self.full and not attempts:
                tally.cut_short = True
                return
            tally.rows += 1
            if tally.rows % _PROGRESS_ROWS == 0:
                self._build.progress.advance(_PROGRESS_ROWS)
            excused = False
            if isinstance(row, Row):
                try:
                    meta = {key: value for key, value in row.fields.items() if key not in used}
                    yield from self._of_row(row, meta, entries, tally, attempts)
                    continue
                except Unusable as fault:
                    excused = isinstance(fault, NoSample)
                    row = BadRow(row.line, str(fault), as_json(row.fields)[:EXCERPT_CHARACTERS])
            reason, excerpt = storable(row.reason), storable(row.excerpt)
            aside = SetAside(source=layout.name, line=row.line, reason=reason, excerpt=excerpt)
            tally.set_aside(aside, excused=excused)
            yield aside

    def _of_row(
        self, row: Row, meta: Fields, entries: Entries, tally: Tally, attempts: bool
    ) -> Iterator[object]:
        entry, layout = self._unwrapped(entries.read(row)), entries.layout
        tally.see_question(row.line, entry.question)
        if entry.answer is not None:
            asked = "" if entry.by_task else entry.question
            key: str | None = self._ids.of_problem(asked, entry.answer, entry.spec)
            tally.see_gold(row.line, entry.answer)
        elif attempts:
            key = self._asking(entry.question, layout)
        else:
            raise Unusable("the gold is empty")
        if key is None or (self.full and key not in self._taken):
            return
        responses = read_responses(row, layout, meta) if attempts else []
        if entry.shuffled and any(layout.kind.picks_letter(r.reply.text) for r in responses):
            raise Unusable(
                "the response names an option by its letter, but the file does not say in which "
                "order the options were shown. Give them in that order, as `options`"
            )
        has_reference = self._taken.get(key)
        if has_reference is None or (entry.reference and not has_reference):
            if entry.answer is not None:
                problem = Problem(
                    id=key,
                    question=entry.question,
                    answer=entry.answer,
                    spec=entry.spec,
                    reference=entry.reference,
                    source=layout.name,
                    line=row.line,
                    meta=as_json(_about_the_problem(meta, responses)),
                )
                fault = layout.kind.prove(problem)
                if fault := self._build.loop.run(fault) if inspect.iscoroutine(fault) else fault:
                    raise NoSample(fault)
                yield problem
            self._taken[key] = entry.reference is not None
        tally.problems[key] += 1
        for response in responses:
            tally.attempts += 1
            if layout.kind.task.judge_name() == "math" and not re.search(
                r"\d", entry.answer or "0"
            ):
                tally.finishes_in_words += bool(FINISH.search(response.reply.text[-500:]))
            if layout.kind.rewarded and response.meta["reward"] is not None:
                tally.best_reward = max(tally.best_reward, response.meta["reward"])
            attempt_id = self._ids.of_attempt(key, response, layout.name)
            yield self._attempt(attempt_id, key, entry, response, row, tally)

    def _attempt(
        self, id: str, problem: str, entry: Entry, response: Response, row: Row, tally: Tally
    ) -> Attempt:
        task = self._build.recipe.task
        return Attempt(
            id=id,
            problem_id=problem,
            model=response.model,
            revision=response.revision,
            # For now only an order. Merging numbers the attempts of each problem and model by it.
            sample_index=(len(self.sources) << 40) + tally.attempts,
            system=response.system if response.prompt or response.system else task.system,
            prompt=response.prompt or task.prompt(entry.question),
            response=response.reply.text,
            steps=response.reply.steps,
            turns=response.reply.turns,
            tools=as_json(response.tools) if response.tools else None,
            finish_reason=response.finish_reason,
            source=tally.name,
            line=row.line,
            meta=as_json(response.meta),
        )

    def _unwrapped(self, entry: Entry) -> Entry:
        """With the question of a known problem, if the row's prompt is that inside a wrapper."""
        if self._wrappers and _question_key(entry.question) not in self._by_question[True]:
            for question in self._wrappers.inside(entry.question):
                if _question_key(question) in self._by_question[True]:
                    return entry._replace(question=question)
        return entry

    def _asking(self, question: str, layout: Layout) -> str | None:
        """The problem of an attempt that has no gold. None if it may lie beyond the limit."""
        asked = _question_key(question)
        key = self._by_question[True].get(asked, self._by_question[False].get(asked))
        if key == "":
            raise Unusable("the row has no gold, and problems with this question have several")
        if key is None and not self.full:
            if layout.reward and not self._of_problems and not layout.answer:
                raise UserError(
                    f"{layout.name} has no golds. To judge its attempts by their "
                    f"`{dotted(layout.reward[0])}`, add `task: {{kind: recorded}}` to the recipe. "
                    "Otherwise name the golds in `columns:`, or a file of them as `problems`."
                )
            raise Unusable("the row has no gold, and no problem in `problems` has its question")
        return key

    @functools.cached_property
    def _by_question(self) -> dict[bool, dict[str, str]]:
        """Problem ids, or "" where golds compete, by whether they are the recipe's `problems`."""
        found: dict[bool, dict[str, str]] = {True: {}, False: {}}
        for problem in self._build.draft.rows(_ASKED, bases=self._of_problems):
            ids, key = found[problem["named"]], _question_key(problem["question"])
            ids[key] = "" if key in ids else problem["id"]
        return found


def _under_one_filter(rows: Iterator[Row | BadRow]) -> Iterator[Row | BadRow]:
    """lm-evaluation-harness logs each sample again for every way of extracting its answer."""
    first: dict[str, object] = {}
    for row in rows:
        fields = row.fields if isinstance(row, Row) else {}
        sample, way = str([fields.get("doc_id"), fields.get("doc_hash")]), fields.get("filter")
        if first.setdefault(sample, way) == way:
            yield row


@functools.lru_cache(maxsize=256)
def _question_key(question: str) -> str:
    return problem_id(unicodedata.normalize("NFKC", question).casefold(), "")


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
