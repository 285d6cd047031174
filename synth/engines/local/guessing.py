"""Guess a row's next tokens from its own text, to have the model check several in one step.

Solutions quote their question, and the longest ones repeat themselves. A guess is kept only if it
is the token that the row draws anyway, so guessing changes the speed and never the text.
"""

_KEY = 2
_MOST = 16
# With few tokens, a step's time goes to reading the weights, and more tokens cost little.
_LIGHT_STEP = 32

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
    """Keep the guesses that are worth their place in a step that has `load` tokens already."""
    chances = sorted((chance for offer in offers for _, chance in offer), reverse=True)
    bar = 1.0
    for taken, chance in enumerate(chances):
        if chance < (0.15 if load + taken < _LIGHT_STEP else 0.7):
            break
        bar = chance
    return [[token for token, chance in offer if chance >= bar] for offer in offers]


def _matched(tokens: list[int], place: int) -> int:
    length = _KEY
    while length < min(place, 48) and tokens[place - length - 1] == tokens[-length - 1]:
        length += 1
    return length


def _chance(matched: int) -> float:
    return matched / (matched + 2.5)
