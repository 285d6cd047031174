"""Guess a row's next tokens from its own text, to have the model check several in one step.

Solutions quote their question, and the longest ones repeat themselves. A guess is kept only if it
is the token that the row draws anyway, so guessing changes the speed and never the text.
"""

import math

_KEY = 2
_MOST = 16
_LONGEST_MATCH = 128
# A step reads all the weights however few tokens it has. That takes as long as this many tokens.
_STEP_COST = 24

Offer = list[tuple[int, float]]
"""Tokens, each with the chance that it and all before it are right."""


class Guesser:
    def __init__(self) -> None:
        self._after: dict[tuple[int, ...], list[int]] = {}
        self._read = _KEY

    def offer(self, tokens: list[int], room: int) -> Offer:
        """What followed the longest earlier match of the text's end."""
        for place in range(self._read, len(tokens)):
            self._after.setdefault(tuple(tokens[place - _KEY : place]), []).append(place)
        self._read = max(self._read, len(tokens))
        places = self._after.get(tuple(tokens[-_KEY:]))
        if not places:
            return []
        matched, place = max((_matched(tokens, place), place) for place in places[-8:])
        offer, chance = [], 1.0
        for ahead in range(min(room, _MOST)):
            chance *= _chance(matched + ahead)
            offer.append((tokens[place + ahead % (len(tokens) - place)], chance))
        return offer


def share_out(offers: list[Offer], load: int) -> list[list[int]]:
    """Keep the guesses that raise the expected speed of a step with `load` tokens already."""
    bar, gain, cost = 1.0, float(load), load + _STEP_COST
    for chance in sorted((chance for offer in offers for _, chance in offer), reverse=True):
        if chance < gain / cost:
            break
        bar, gain, cost = chance, gain + chance, cost + 1
    return [[token for token, chance in offer if chance >= bar] for offer in offers]


def _matched(tokens: list[int], place: int) -> int:
    length = _KEY
    while length < min(place, _LONGEST_MATCH) and tokens[place - length - 1] == tokens[-length - 1]:
        length += 1
    return length


def _chance(matched: int) -> float:
    """A rough fit to models' solutions to GSM8K: 1 in 2 after two tokens, 3 in 4 after eight."""
    return 1 - 1 / math.sqrt(2 * matched)
