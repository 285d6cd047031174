"""Seeded multi-hop questions about invented people and places, in HotpotQA's layout.

No model knows these facts, so a right answer can only come from searching.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice

_FIRST_NAMES = (
    "Ada Bruno Clara Daniel Elena Felix Greta Hugo Irene Jonas Karin Leo Mara Nina Oscar Paula "
    "Rosa Simon Tessa Victor Wanda Yusuf Zoe Anton Lena Marco Nora Ivan Sofia Emil"
)
_STARTS = (
    "Ash Black Bram Cold Dun Elm Fair Fern Glen Gold Green Hart Hazel High Holm Iron Lang Marsh "
    "Mill Moor North Oak Pen Red Rose Salt Stone Thorn West White Win Wood"
)
_ENDINGS = {
    "person": "son man ley ridge well more croft smith worth by",
    "town": "haven bury ford ton wick mouth bridge stead field port",
    "river": "water beck burn run brook flow",
}
_ADJECTIVES = "Silent Last Hidden Broken Golden Distant Winter Burning Empty Patient Paper Blue"
_NOUNS = "Harbour Garden Letter Orchard Lantern Tower Journey Mirror Island Clock Meadow Bell"
_TRADES = "Motors Books Glass Foods Paper Tools Textiles Ceramics"
_WORLDS = 3
"""A question's own chain of facts, and others like it, so that its wording alone finds nothing."""


@dataclass(frozen=True)
class _Work:
    noun: str
    made: str
    maker: str


_WORKS = (
    _Work("novel", "written", "author"),
    _Work("film", "directed", "director"),
    _Work("opera", "composed", "composer"),
    _Work("company", "founded", "founder"),
    _Work("painting", "painted", "painter"),
)


@dataclass(frozen=True)
class _Chain:
    """A work, who made it, where they were born, and the river there."""

    kind: _Work
    work: str
    year: int
    person: str
    born: int
    town: str
    river: str

    def passages(self) -> dict[str, str]:
        article = "an" if self.kind.noun[0] in "aeiou" else "a"
        return {
            self.work: f"{self.work} is {article} {self.kind.noun} from {self.year}. "
            f"It was {self.kind.made} by {self.person}.",
            self.person: f"{self.person} was born in the town of {self.town} in {self.born}.",
            self.town: f"{self.town} is a small town on the river {self.river}.",
        }


def _chains(r: random.Random) -> list[_Chain]:
    """No two of their names start alike."""
    kind, starts = r.choice(_WORKS), iter(r.sample(_STARTS.split(), 4 * _WORLDS))
    titles = (r.sample(words.split(), _WORLDS) for words in (_ADJECTIVES, _NOUNS, _TRADES))
    years = r.sample(range(1890, 2000), _WORLDS)

    def name(of: str) -> str:
        return next(starts) + r.choice(_ENDINGS[of].split())

    return [
        _Chain(
            kind=kind,
            work=f"{name('town')} {trade}" if kind.noun == "company" else f"The {adjective} {noun}",
            year=year,
            person=f"{first} {name('person')}",
            born=year - r.randint(24, 60),
            town=name("town"),
            river=name("river"),
        )
        for adjective, noun, trade, year, first in zip(
            *titles, years, r.sample(_FIRST_NAMES.split(), _WORLDS), strict=True
        )
    ]


def _asked(kind: str, one: _Chain, other: _Chain) -> tuple[str, object, list[str]]:
    """The question, its answer, and the titles of the passages that it needs."""
    maker = f"the {one.kind.maker} of {one.work}"
    earlier = min(one, other, key=lambda chain: chain.year)
    questions: dict[str, tuple[str, object, list[str]]] = {
        "town": (f"In which town was {maker} born?", one.town, [one.work, one.person]),
        "year": (f"In which year was {maker} born?", one.born, [one.work, one.person]),
        "river": (
            f"Which river flows through the town where {one.person} was born?",
            one.river,
            [one.person, one.town],
        ),
        "comparison": (
            f"Which {one.kind.noun} is older, {one.work} or {other.work}?",
            earlier.work,
            [one.work, other.work],
        ),
        "three hops": (
            f"Which river flows through the birthplace of {maker}?",
            one.river,
            [one.work, one.person, one.town],
        ),
    }
    return questions[kind]


def multihop(count: int, seed: int = 0) -> Iterator[dict[str, object]]:
    """A larger count only adds to a smaller one's questions."""
    r = random.Random(seed)
    for kind in islice(cycle(("town", "river", "comparison", "year", "three hops")), count):
        chains = _chains(r)
        question, answer, titles = _asked(kind, *chains[:2])
        context = [[title, [text]] for one in chains for title, text in one.passages().items()]
        r.shuffle(context)
        yield {
            "question": question,
            "answer": str(answer),
            "context": context,
            "supporting_facts": [[title, 0] for title in titles],
            "type": kind,
        }
