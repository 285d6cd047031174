"""Judge the answer to a question that lists options: a letter and its value are one answer."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from corrigo.storage import spans
from corrigo.synth.tasks.boxes import boxes
from corrigo.synth.tasks.maths.answers.commitment import commitment
from corrigo.synth.tasks.maths.answers.exact import letter_and_value, option_letters, same_exactly
from corrigo.synth.tasks.maths.answers.notation import MAX_ANSWER_CHARS, normalise
from corrigo.synth.tasks.maths.answers.prose import Commitment
from corrigo.synth.tasks.maths.answers.quantities import DIGITS, read_quantity
from corrigo.synth.tasks.maths.answers.words import is_option

Compare = Callable[[str, str], bool | None]

_NUMBER = re.compile(rf"(-?(?:{DIGITS}))(?:st|nd|rd|th)?")
_CHANGES_IT = re.compile(r"[\d\\(^*+]|sqrt|log|sin|cos|tan|than|least|most")
_APPROXIMATE = re.compile(r"approx|closest|nearest|estimat|roughly|about how|约|最接近", re.I)
_CATCH_ALL = re.compile(r"\b(?:none|neither|both|all|other|above|these)\b|以上|都", re.I)
_DECLINING = re.compile(
    r"none of the|no (?:correct|valid) |cannot be determined|not (?:among|listed|match|an option)",
    re.IGNORECASE,
)
# With such words or letters an option may be misread, and so prove no answer wrong.
_WORDY = re.compile(
    r"\d ?[a-zA-Z]+ \d|\d [a-z]{2}|(?<![\\a-zA-Z])(?!sqrt|sin|cos|tan|log)[a-zA-Z]{3}"
)


@dataclass(frozen=True)
class Choice:
    question: str
    options: Mapping[str, str]
    compare: Compare

    def judge(self, gold: str, response: str) -> tuple[Commitment, bool | None] | None:
        """The answer and whether it is right. None where the options make no difference."""
        named = commitment(response, "A")
        if named and (picked := self._letters(named.answer)):
            if not (right := self._letters(gold) or self._having(gold)):
                return None
            same = self._by_letter(gold, right, named, picked, spans.said(response))
            rival = any(self._letters(rival) == right for rival in named.rivals if rival.isupper())
            return named, None if same is False and rival else same
        if not (right := self._letters(gold)):
            return None
        value = ", ".join(self.options[letter] for letter in sorted(right))
        found = commitment(response, value)
        if found is None:
            return None
        same = self._by_value(right, value, found.answer)
        if same is False and any(self.compare(value, rival) for rival in found.rivals):
            same = None
        declines = not _CATCH_ALL.search(value) and _DECLINING.search(spans.said(response)[-400:])
        return found, None if same and declines else same

    def _by_letter(
        self, gold: str, right: frozenset[str], named: Commitment, picked: frozenset[str], said: str
    ) -> bool | None:
        if not self._letters(gold):  # Two options may have the gold's value.
            same: bool | None = len(picked) == 1 and picked <= right
        elif picked == right and len(right) > 1 and _order(gold) != _order(named.answer):
            # The question may ask for the options in order.
            same = (right != set(self.options) and _order(gold) == sorted(right)) or None
        else:
            same = picked == right
        if len(picked) > 1 and " or " in normalise(named.answer):
            return False
        # The answer may also name another option: by a value beside it, or by being its text.
        value = _value_beside(named.answer, said) if len(picked) == 1 else None
        meant = self._having(value) if value else frozenset()
        meant |= {
            letter
            for letter, text in self.options.items()
            if is_option(text) and same_exactly(text, named.answer) is True
        }
        return None if meant and not meant & picked and (same or meant & right) else same

    def _by_value(self, right: frozenset[str], value: str, answer: str) -> bool | None:
        if is_option(answer) and not is_option(value) and not re.search(r"\bI\b", answer):
            return False  # No option has that letter.
        same = self.compare(value, answer)
        meant = self._having(answer)
        if len(right) > 1:
            return same if same or not _WORDY.search(value) else None
        if meant:
            alike = {normalise(self.options[letter]) for letter in meant} == {normalise(value)}
            return alike or (None if meant & right else False)
        wanted, given = read_quantity(normalise(value)), read_quantity(normalise(answer))
        if wanted and given:
            rounded = abs(wanted.value - given.value) < (wanted.step or 1) < abs(wanted.value) / 9
            return None if rounded or _APPROXIMATE.search(self.question) else same
        return None if _CATCH_ALL.search(value) or (not wanted and _WORDY.search(value)) else same

    def _letters(self, answer: str) -> frozenset[str]:
        """The options that an answer names by letter, if the question has them all."""
        text = normalise(answer[:MAX_ANSWER_CHARS])
        bare = re.fullmatch(r"\(?([A-Za-z])\)?", text)
        letters = frozenset(bare[1].upper()) if bare else option_letters(text) or frozenset()
        return letters if letters <= set(self.options) else frozenset()

    def _having(self, value: str) -> frozenset[str]:
        """The options that have this value. Those that spell it the same way go before others."""
        spelt = normalise(value[:MAX_ANSWER_CHARS])
        return frozenset(
            [letter for letter, text in self.options.items() if normalise(text) == spelt]
            or [letter for letter, text in self.options.items() if self.compare(text, value)]
            or [
                letter
                for letter, text in self._numbers().items()
                if same_exactly(text, spelt) is True
            ]
        )

    def _numbers(self) -> dict[str, str]:
        """Each option's number, if nothing else sets them apart, as in "on the 17th day"."""
        parts = {letter: _NUMBER.split(text) for letter, text in self.options.items()}
        parts = {letter: split for letter, split in parts.items() if len(split) > 1}
        frames = {(split[0], *split[2:]) for split in parts.values()}
        words = " ".join(frames.pop()) if len(frames) == 1 else ""
        if not re.search("[a-z]{3}|  [a-z]{2}", words) or _CHANGES_IT.search(words):
            return {}
        return {letter: split[1] for letter, split in parts.items()}


def _order(answer: str) -> list[str]:
    text = normalise(answer)
    labelled = letter_and_value(text)
    return (
        [labelled[0]]
        if labelled
        else re.findall("[A-J]", re.sub("[A-Za-z][a-z]+", "", text).upper())
    )


def _value_beside(letter: str, response: str) -> str | None:
    """The value in `(C) 35`, or in a box after which nothing more is worked out."""
    if labelled := letter_and_value(normalise(letter)):
        return labelled[1]
    last = boxes(response)[-1:]
    if last and not is_option(last[0].content) and not re.search(r"\d", response[last[0].end :]):
        return None if "=" in last[0].content else last[0].content
    return None
