"""What a trace had retrieved at each turn, and what its own words hold that it had not."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

from corrigo.storage import spans
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Role, Segment
from corrigo.synth.numerals import numbers
from corrigo.synth.tasks.phrases import words
from corrigo.synth.tasks.qa import accepted
from corrigo.synth.tasks.search.index import terms
from corrigo.synth.tasks.search.names import names_in
from corrigo.synth.tasks.search.passages import SENTENCE_END, Passage, carried_by, supporting
from corrigo.synth.tasks.search.tool import NOTHING, queries_in, query_of
from corrigo.synth.tasks.trace import Exchange, exchanges_of
from corrigo.synth.tools.calls import calls_in, without_calls
from corrigo.synth.tools.failures import is_failure

_FRAME = re.compile(
    r"</?(?:information|tool_response)>|<\|\w+\|>|^Observation ?\d*:"
    r"|(?:^|(?<=>))Doc \d+ ?(?:\(Untitled\))?",
    re.MULTILINE,
)
_EMPTY = re.compile(
    rf"(?:{re.escape(NOTHING)}|None|\[\]|No (?:good .*|results?|helpful information) found\.?)?",
    re.I,
)
_LABEL = re.compile(r"</?\w+>|\\\w+|(?m:^(?:Thought|Action) ?\d*:)|(?i:finish\[|answer:)")
_FIRST_WORD = re.compile(r"^[\W\d]*\w+")
_LONG_NUMBER = re.compile(r"\d{3,}")
_ARTICLES = ("a", "an", "the")
# What a model says of its own search. Capitals do not make a name of these.
_OWN_TERMS = "answer question search query result step doc title passage yes sorry wikipedia"
_STEM = 5


@dataclass(frozen=True)
class Evidence:
    problem: Problem
    prompt: str
    """All that stood before the first turn."""
    trace: Sequence[Exchange]

    @classmethod
    def of(cls, problem: Problem, attempt: Attempt, turns: Sequence[Segment] = ()) -> Self:
        """Of an attempt, or of other `turns` after its prompt."""
        trace = exchanges_of(turns or attempt.turns or ()) or [Exchange(attempt.response)]
        return cls(problem, f"{attempt.system or ''}\n{attempt.prompt}", trace)

    @cached_property
    def results(self) -> list[str]:
        """For each turn, what its calls found. It is empty if they failed or found nothing."""
        # A result that follows no call, inside the model's own reply, is made up.
        real = (
            [r for r in e.replies if e.calls or r.role is not Role.ASSISTANT] for e in self.trace
        )
        return ["\n".join(_found(reply.text) for reply in replies).strip() for replies in real]

    def before(self, turn: int) -> str:
        return "\n".join([self.prompt, *self.results[:turn]])

    def is_idle(self, turn: int) -> bool:
        """Whether a turn found passages, all of which an earlier turn had found."""
        found = {*self.results[turn].splitlines()}
        return bool(found) and found <= {*"\n".join(self.results[:turn]).splitlines()}

    @cached_property
    def is_judgement(self) -> bool:
        """Whether the gold is yes, no or one of the question's own options. No passage says it."""
        gold = accepted(self.problem)[0]
        return words(gold) in (["yes"], ["no"]) or holds(self.problem.question, gold)

    def shows(self, answers: Iterable[str]) -> bool:
        """Whether any passage that was retrieved has one of these answers in it."""
        passages = "\n".join(self.results).splitlines()
        return any(_states(passage, answer) for answer in answers for passage in passages)

    @cached_property
    def has_the_answer(self) -> bool:
        """Whether the results hold the gold or, for a judgement, cover what is compared."""
        if not self.is_judgement:
            return self.shows(accepted(self.problem))
        if self.arrivals:
            return None not in self.arrivals.values()
        # A result may be a bare date, which is about whatever its query names.
        turns = zip(self.trace, self.results, strict=True)
        covered = {*terms(" ".join(f"{queries_in(e)} {found}" for e, found in turns if found))}
        names = [{*terms(name)} for name in names_and_numbers(self.problem.question)]
        return bool(covered) and sum(name <= covered for name in names) >= min(len(names), 2)

    @property
    def is_complete(self) -> bool:
        """Whether the hops on the way to the answer are there too, as far as that can be told."""
        return self.has_the_answer and None not in self.arrivals.values()

    @cached_property
    def arrivals(self) -> dict[Passage, int | None]:
        """The turn in which each supporting passage came. Only titled results can tell."""
        # A teacher's summary may stand for any passage.
        condensed = any("(Untitled)" in e.output and "(Title: " not in e.output for e in self.trace)
        if condensed or not any("(Title: " in found for found in self.results):
            return {}
        namesakes = Counter(passage.title for passage in carried_by(self.problem))

        def is_in(passage: Passage, found: str) -> bool:
            if namesakes[passage.title] > 1 or not passage.title:
                return any(s in found for s in SENTENCE_END.split(passage.text) if s[20:])
            return f"(Title: {passage.title})".replace('"', "") in found.replace('"', "")

        return {
            passage: next((at for at, one in enumerate(self.results) if is_in(passage, one)), None)
            for passage in supporting(self.problem)
        }

    def fact_from_nowhere(self, text: str, turn: int, also_seen: str = "") -> str | None:
        """A name, a long number or the gold that `text` holds, and nothing before the turn does."""
        seen = f"{self.before(turn)}\n{also_seen}"
        golds = [] if self.is_judgement else accepted(self.problem)
        if (gold := next((g for g in golds if holds(text, g)), None)) and not any(
            _states(line, one) for one in golds for line in seen.splitlines()
        ):
            return gold
        # A query may be in small letters, and a sentence's first word is in capitals anyway.
        later = (n for n in self._names if (holds(text, n) if " " in n else _has_word(text, n)))
        titles = (passage.title.partition(" (")[0] for passage in supporting(self.problem))
        hops = (title for title in titles if holds(text, title))
        return unseen([*names_and_numbers(text), *later, *hops], seen)

    @cached_property
    def _names(self) -> list[str]:
        return [name for line in "\n".join(self.results).splitlines() for name in names_in(line)]


def own_words(said: str) -> str:
    """A turn's prose and its queries, each on a line, without the marks around them."""
    queries = map(query_of, calls_in(said))
    return "\n".join([_LABEL.sub("\n", without_calls(spans.untagged(said))), *queries])


def names_and_numbers(text: str) -> list[str]:
    """A sentence's first word is left out, since it has a capital whatever it is."""
    sentences = (s for line in text.splitlines() for s in SENTENCE_END.split(line))
    named = (name for one in sentences for name in names_in(_FIRST_WORD.sub("so", one)))
    return [*named, *_LONG_NUMBER.findall(_plain(text))]


def unseen(facts: Iterable[str], seen: str) -> str | None:
    """The first with a word that `seen` lacks. `German` counts for `Germany`."""
    plain = f"{seen} {_plain(seen)} {_OWN_TERMS}"
    known = {_stem(term) for term in terms(plain)} | {*_LONG_NUMBER.findall(plain)}
    for fact in facts:
        # An acronym is mostly short for words that were seen.
        telling = terms(" ".join(w for w in fact.split() if not (w.isupper() and len(w) < _STEM)))
        if any(_stem(term) not in known for term in telling if term[2:]):
            return fact
    return None


def holds(text: str, phrase: str) -> bool:
    """As whole words, whatever their case, accents, articles and hyphens."""
    letters = _plain(phrase).replace(" ", "")[:200]
    plain = _plain(text)
    if not letters or letters not in plain.replace(" ", ""):
        return False
    return re.search(f" {' ?'.join(map(re.escape, letters))}s? ", plain) is not None


def unframed(output: str) -> str:
    """A search's output without the tags around it and the passages' ranks."""
    return _FRAME.sub("", output).strip()


def _states(passage: str, answer: str) -> bool:
    """In the same words, in another order, or as the same number."""
    if holds(passage, answer):
        return True
    if len(words(answer)) == 1 and (values := numbers(answer)):
        return values[0].value in (number.value for number in numbers(passage))
    return bool(wanted := {*terms(answer)}) and wanted <= {*terms(passage)}


def _found(output: str) -> str:
    text = unframed(output)
    return "" if _EMPTY.fullmatch(text) or is_failure(output) else text


def _has_word(text: str, word: str) -> bool:
    return word in text and re.search(rf"\b{re.escape(word)}\b", text) is not None


def _stem(term: str) -> str:
    return term if term.isdigit() else term[:_STEM]


@lru_cache(maxsize=1024)
def _plain(text: str) -> str:
    return f" {' '.join(word for word in words(text) if word not in _ARTICLES)} "
