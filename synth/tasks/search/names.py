"""The proper names in a text, as far as capitals show them."""

import re
from itertools import groupby

from corrigo.synth.tasks.search.passages import SENTENCE_END

_TOKEN = re.compile(r"[^\W\d_]\.(?= )|[^\W\d_]+(?:[-'’](?!s\b)[^\W\d_]+)*|\S")
_OPENERS = re.compile(
    r"(?i)an?|the|in|on|at|by|for|after|is|are|was|were|d(?:o|oes|id)|how|wh(?:at|en|ere|ich|o|y)"
)


def names_in(text: str) -> list[str]:
    """Runs of capitalised words. One word alone at the start of a sentence may be any word."""
    names = []
    for sentence in SENTENCE_END.split(text):
        runs = groupby(enumerate(_TOKEN.findall(sentence)), lambda token: token[1][0].isupper())
        for places, words in (zip(*run, strict=True) for capital, run in runs if capital):
            if places[0] == 0 and (len(words) == 1 or _OPENERS.fullmatch(words[0])):
                words = words[1:]
            names += [" ".join(words)] if words else []
    return [*dict.fromkeys(names)]
