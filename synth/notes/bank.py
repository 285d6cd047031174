"""The bank: which notes a problem is shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from corrigo.storage.records.notes import Note
from corrigo.storage.records.problems import Problem
from corrigo.synth.embeddings import Encode, Vectors
from corrigo.synth.neighbours import flat_search
from corrigo.synth.notes.settings import NotesSettings
from corrigo.synth.numerals import numbers


def text_of(note: Note) -> str:
    return f"{note.topic}. {note.trigger}: {note.action}"


@dataclass(frozen=True)
class Bank:
    notes: tuple[Note, ...]
    questions: Mapping[str, str]
    """At least those of the problems that the notes came from, by id."""
    encode: Encode
    settings: NotesSettings

    def with_note(self, note: Note, in_place_of: Note | None = None) -> Self:
        kept = (old for old in self.notes if in_place_of is None or old.id != in_place_of.id)
        return replace(self, notes=(*kept, note))

    def twin_of(self, note: Note) -> Note | None:
        """The note in the bank that gives the same advice in the same words, if there is one."""
        advice = note.trigger, note.action
        return next((old for old in self.notes if (old.trigger, old.action) == advice), None)

    def rival_of(self, note: Note) -> Note | None:
        """The note in the bank that says much the same, if there is one.

        The topic is left out: it is often shared by notes that give quite different advice.
        """
        if not self.notes:
            return None
        vectors = self.encode([f"{n.trigger}: {n.action}" for n in (*self.notes, note)])
        scores, places = flat_search(vectors[-1:], vectors[:-1], 1)
        return self.notes[places[0, 0]] if scores[0, 0] >= self.settings.rivalry else None

    def retrieve(self, problems: Sequence[Problem]) -> list[tuple[Note, ...]]:
        """For each problem its nearest notes, but none that came from it or holds its answer."""
        if not self.notes or not problems:
            return [() for _ in problems]
        asked = self.encode([problem.question for problem in problems])
        found = flat_search(asked, self._keys(), len(self.notes))
        figures = [_figures(text_of(note)) for note in self.notes]
        chosen = []
        for problem, scores, places in zip(problems, *found, strict=True):
            answer = _figures(problem.answer)
            fit = [
                self.notes[place]
                for place in places[scores >= self.settings.min_similarity]
                if problem.id not in self.notes[place].problem_ids
                and not (answer and answer <= figures[place])
            ]
            chosen.append(tuple(fit[: self.settings.top]))
        return chosen

    def _keys(self) -> Vectors:
        """A general lesson resembles no question, so those that it came from stand in too."""
        keys = self.encode([text_of(note) for note in self.notes]).copy()
        for key, note in zip(keys, self.notes, strict=True):
            if sources := [self.questions[i] for i in note.problem_ids if i in self.questions]:
                centre = self.encode(sources).mean(axis=0)
                key += centre / np.linalg.norm(centre)
            key /= np.linalg.norm(key)
        return keys


def _figures(text: str) -> set[object]:
    return {number.value for number in numbers(text) if text[number.end - 1].isdigit()}
