"""Rule on new problems: against the evaluation sets, then against each other and those held."""

import functools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from corrigo.filters.contamination import Evaluation
from corrigo.filters.duplicates import Entry, Match, SameGold, exact_matches, inexact_matches
from corrigo.filters.families import first_linked, links_between, story_links, template_links
from corrigo.filters.languages import Reader
from corrigo.filters.minhash import Sketches, overlap, sketch
from corrigo.filters.settings import ScreenSettings
from corrigo.storage.records.decisions import Decision
from corrigo.synth.embeddings import Encode, Vectors

_CHUNK = 32_768
_REASONS = {
    "exact_duplicate": "It repeats another problem, but for case, spaces and punctuation.",
    "near_duplicate": "It has the numbers, the gold and most of the wording of another problem.",
    "semantic_duplicate": "It has the numbers, the gold and the meaning of another problem.",
}


@dataclass(frozen=True, kw_only=True)
class Screen:
    settings: ScreenSettings
    evaluation: Mapping[str, str]
    """The evaluation questions, by file and line."""
    encode: Encode
    same_gold: SameGold

    def rule(
        self, held: Sequence[Entry], new: Sequence[Entry], kin: Sequence[tuple[str, str]] = ()
    ) -> list[Decision]:
        """Decisions on `new`, where the earlier of two wins. `kin` are known ties among `held`."""
        decisions = list(self._leaks(new))
        entries, start = _without([*held, *new], decisions), len(held)
        if not (self.settings.dedup or self.settings.family_cap) or len(entries) == start:
            return decisions
        same_gold = functools.cache(self.same_gold)
        if self.settings.dedup:
            decisions += [_on_match(entries, m) for m in exact_matches(entries, start, same_gold)]
            entries = _without(entries, decisions)
        if len(entries) < max(start + 1, 2):
            return decisions
        questions = [entry.question for entry in entries]
        sketches = sketch(questions)
        vectors = Reader(self.encode).encode(questions) if self.settings.semantic else None
        if self.settings.dedup:
            matches = inexact_matches(entries, start, sketches, vectors, self.settings, same_gold)
            decisions += [_on_match(entries, match) for match in matches]
        decisions += self._families(entries, start, sketches, vectors, kin, decisions)
        return decisions

    def _leaks(self, new: Sequence[Entry]) -> Iterator[Decision]:
        if not self.evaluation:
            return
        places, questions = list(self.evaluation), list(self.evaluation.values())
        evaluation = Evaluation(questions, self.encode)
        for start in range(0, len(new), _CHUNK):
            chunk = new[start : start + _CHUNK]
            leaks = evaluation.closest([entry.question for entry in chunk])
            for entry, leak in zip(chunk, leaks, strict=True):
                if leak.score >= self.settings.contamination:
                    reason = f"It {leak.kind} an evaluation question: {questions[leak.question]}"
                    place = places[leak.question]
                    yield _decision(entry, "contamination", False, reason, place, leak.score)

    def _families(
        self,
        entries: Sequence[Entry],
        start: int,
        sketches: Sketches,
        vectors: "Vectors | None",
        kin: Sequence[tuple[str, str]],
        decisions: Sequence[Decision],
    ) -> list[Decision]:
        rows = {entry.id: row for row, entry in enumerate(entries)}
        known = [(rows[one], rows[other]) for one, other in kin if one in rows and other in rows]
        links = [links_between(known), template_links(sketches)]
        if vectors is not None:
            links.append(story_links(sketches, vectors, start))
        firsts = first_linked(len(entries), *links)
        scores = overlap(sketches.templates, firsts, np.arange(len(entries)))
        dropped = {decision.subject_id for decision in decisions if not decision.kept}
        cap, sizes, rulings = self.settings.family_cap, Counter[int](), []
        for row, (entry, first) in enumerate(zip(entries, firsts.tolist(), strict=True)):
            if entry.id in dropped:
                continue
            sizes[first] += 1
            if row < start or sizes[first] == 1:
                continue
            if cap is None or sizes[first] <= cap:
                ruling = ("family", True, "It shares a template or a story with other problems.")
            else:
                ruling = ("family_cap", False, f"Its family already has {cap} problems.")
            rulings.append(_decision(entry, *ruling, entries[first].id, float(scores[row])))
        return rulings


def _without(entries: Sequence[Entry], decisions: Sequence[Decision]) -> list[Entry]:
    dropped = {decision.subject_id for decision in decisions if not decision.kept}
    return [entry for entry in entries if entry.id not in dropped]


def _on_match(entries: Sequence[Entry], match: Match) -> Decision:
    entry, original = entries[match.row], entries[match.original]
    conflict = match.kind == "conflicting_gold"
    reason = (
        f"Its gold is {entry.answer}, but the same question stands with {original.answer}."
        if conflict
        else _REASONS[match.kind]
    )
    return _decision(entry, match.kind, conflict, reason, original.id, match.score)


def _decision(
    entry: Entry, name: str, kept: bool, reason: str, match_id: str, score: float
) -> Decision:
    return Decision(
        subject_id=entry.id,
        problem_id=entry.id,
        stage="screen",
        filter=name,
        kept=kept,
        reason=reason,
        match_id=match_id,
        score=round(min(score, 1.0), 3),
    )
