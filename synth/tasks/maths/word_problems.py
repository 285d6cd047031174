"""Seeded word problems of one to three steps, for trying Corrigo with a very small model."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle, islice

_NAMES = (
    "Amara", "Ben", "Carla", "Dev", "Elena", "Farid", "Grace", "Hugo", "Ines", "Jamal",
    "Kira", "Liam", "Mei", "Noah", "Olga", "Pablo", "Rosa", "Sam", "Tara", "Yusuf",
)  # fmt: skip
_THINGS = ("stickers", "marbles", "stamps", "shells", "postcards", "beads", "coins", "buttons")
_BAKES = ("muffins", "cookies", "rolls", "scones", "bagels", "tarts")
_GOODS = ("notebook", "candle", "mug", "poster", "plant", "puzzle")


@dataclass(frozen=True)
class _Story:
    question: str
    steps: list[str]
    conclusion: str
    answer: int


def _left_over(r: random.Random) -> _Story:
    who, things = r.choice(_NAMES), r.choice(_THINGS)
    given, left = r.randint(27, 189), r.randint(38, 246)
    return _Story(
        f"{who} had {given + left} {things} and gave {given} of them to a friend. "
        f"How many {things} does {who} have left?",
        [f"After giving some away, {who} has {given + left} - {given} = {left} {things}."],
        f"{who} has {left} {things} left",
        left,
    )


def _rows_of_seats(r: random.Random) -> _Story:
    place = r.choice(("theatre", "lecture hall", "cinema", "concert hall"))
    rows, seats = r.randint(13, 38), r.randint(14, 29)
    return _Story(
        f"A {place} has {rows} rows with {seats} seats in each row. How many seats does it have?",
        [f"The rows hold {rows} * {seats} = {rows * seats} seats."],
        f"the {place} has {rows * seats} seats",
        rows * seats,
    )


def _started_with(r: random.Random) -> _Story:
    who, things = r.choice(_NAMES), r.choice(_THINGS)
    lost, left = r.randint(12, 48), r.randint(50, 97)
    return _Story(
        f"{who} lost {lost} {things} on the way home and now has {left}. "
        f"How many {things} did {who} have at first?",
        [f"Adding back the lost {things} gives {left} + {lost} = {left + lost} {things}."],
        f"{who} had {left + lost} {things} at first",
        left + lost,
    )


def _bus(r: random.Random) -> _Story:
    vehicle = r.choice(("bus", "tram", "train", "ferry"))
    start, off, on = r.randint(43, 96), r.randint(14, 29), r.randint(31, 42)
    stay, end = start - off, start - off + on
    return _Story(
        f"A {vehicle} is carrying {start} passengers. At the next stop {off} get off and {on} "
        f"get on. How many passengers are on the {vehicle} now?",
        [
            f"After {off} get off, there are {start} - {off} = {stay} passengers.",
            f"After {on} get on, there are {stay} + {on} = {end} passengers.",
        ],
        f"there are {end} passengers on the {vehicle}",
        end,
    )


def _trays(r: random.Random) -> _Story:
    bakes = r.choice(_BAKES)
    trays, each, sold = r.randint(6, 9), r.randint(12, 24), r.randint(25, 59)
    made = trays * each
    return _Story(
        f"A baker makes {trays} trays of {bakes} with {each} on each tray, and sells {sold} "
        f"{bakes}. How many {bakes} are left?",
        [
            f"The baker makes {trays} * {each} = {made} {bakes}.",
            f"After selling {sold}, the baker has {made} - {sold} = {made - sold} {bakes}.",
        ],
        f"{made - sold} {bakes} are left",
        made - sold,
    )


def _change(r: random.Random) -> _Story:
    who, good = r.choice(_NAMES), r.choice(_GOODS)
    count, price = r.randint(3, 6), r.randint(7, 16)
    cost = count * price
    paid = 50 if cost < 50 else 100
    return _Story(
        f"One {good} costs ${price}. {who} buys {count} {good}s and pays with a ${paid} bill. "
        f"How many dollars does {who} get back?",
        [
            f"The {good}s cost {count} * {price} = {cost} dollars.",
            f"The change is {paid} - {cost} = {paid - cost} dollars.",
        ],
        f"{who} gets {paid - cost} dollars back",
        paid - cost,
    )


def _more_than(r: random.Random) -> _Story:
    (first, second), things = r.sample(_NAMES, 2), r.choice(_THINGS)
    some, extra = r.randint(21, 68), r.randint(7, 19)
    more = some + extra
    return _Story(
        f"{first} has {some} {things}. {second} has {extra} more {things} than {first}. "
        f"How many {things} do they have together?",
        [
            f"{second} has {some} + {extra} = {more} {things}.",
            f"Together they have {some} + {more} = {some + more} {things}.",
        ],
        f"they have {some + more} {things} together",
        some + more,
    )


def _teams(r: random.Random) -> _Story:
    size, teams = r.randint(4, 8), r.randint(9, 15)
    girls = r.randint(13, size * teams - 13)
    boys = size * teams - girls
    return _Story(
        f"There are {girls} girls and {boys} boys at a {r.choice(('camp', 'sports day', 'club'))}. "
        f"They form teams of {size} children. How many teams are there?",
        [
            f"There are {girls} + {boys} = {size * teams} children in all.",
            f"They form {size * teams} / {size} = {teams} teams.",
        ],
        f"there are {teams} teams",
        teams,
    )


def _reading(r: random.Random) -> _Story:
    who = r.choice(_NAMES)
    daily, days, rest = r.randint(13, 27), r.randint(4, 9), r.randint(31, 120)
    read = daily * days
    return _Story(
        f"{who}'s book has {read + rest} pages. {who} reads {daily} pages a day for {days} days. "
        "How many pages are still unread?",
        [
            f"{who} reads {daily} * {days} = {read} pages.",
            f"That leaves {read + rest} - {read} = {rest} pages.",
        ],
        f"{rest} pages are still unread",
        rest,
    )


def _times_as_many(r: random.Random) -> _Story:
    few, many = r.sample(("goats", "sheep", "hens", "ducks", "cows"), 2)
    count, times = r.randint(12, 29), r.randint(3, 6)
    more = count * times
    return _Story(
        f"A farm has {count} {few} and {times} times as many {many}. "
        f"How many animals is that in total?",
        [
            f"The farm has {times} * {count} = {more} {many}.",
            f"In total it has {count} + {more} = {count + more} animals.",
        ],
        f"the farm has {count + more} animals",
        count + more,
    )


def _tickets(r: random.Random) -> _Story:
    place = r.choice(("zoo", "museum", "aquarium", "water park"))
    adults, children = r.randint(2, 4), r.randint(5, 7)
    full, half = r.randint(14, 27), r.randint(8, 13)
    a, c = adults * full, children * half
    return _Story(
        f"At the {place}, an adult ticket costs ${full} and a child ticket costs ${half}. "
        f"How many dollars do {adults} adults and {children} children pay?",
        [
            f"The adult tickets cost {adults} * {full} = {a} dollars.",
            f"The child tickets cost {children} * {half} = {c} dollars.",
            f"All the tickets cost {a} + {c} = {a + c} dollars.",
        ],
        f"they pay {a + c} dollars",
        a + c,
    )


def _savings(r: random.Random) -> _Story:
    who, wish = r.choice(_NAMES), r.choice(("bicycle", "guitar", "camera", "tent"))
    saved, weekly, weeks, short = (r.randint(*s) for s in ((25, 70), (11, 18), (4, 9), (19, 85)))
    added = weekly * weeks
    total = saved + added
    return _Story(
        f"{who} wants a {wish} that costs ${total + short}. {who} has ${saved} and then saves "
        f"${weekly} a week for {weeks} weeks. How many more dollars does {who} need?",
        [
            f"In {weeks} weeks {who} saves {weekly} * {weeks} = {added} dollars.",
            f"{who} then has {saved} + {added} = {total} dollars.",
            f"The amount still missing is {total + short} - {total} = {short} dollars.",
        ],
        f"{who} needs {short} more dollars",
        short,
    )


def _crates(r: random.Random) -> _Story:
    fruit = r.choice(("apples", "pears", "peaches", "oranges"))
    crates, each, per_bag = r.randint(7, 9), r.randint(21, 36), r.randint(3, 6)
    total = crates * each
    bags = total // per_bag - r.randint(4, 6)
    good = bags * per_bag
    return _Story(
        f"A shop gets {crates} crates of {each} {fruit}. It throws away {total - good} bad {fruit} "
        f"and packs the rest in bags of {per_bag}. How many bags does it fill?",
        [
            f"The shop gets {crates} * {each} = {total} {fruit}.",
            f"Without the bad ones it has {total} - {total - good} = {good} {fruit}.",
            f"These fill {good} / {per_bag} = {bags} bags.",
        ],
        f"the shop fills {bags} bags",
        bags,
    )


_TEMPLATES: tuple[Callable[[random.Random], _Story], ...] = (
    _left_over, _bus, _trays, _tickets, _rows_of_seats, _change, _more_than, _savings,
    _started_with, _teams, _reading, _times_as_many, _crates,
)  # fmt: skip


def word_problems(count: int, seed: int = 0) -> Iterator[dict[str, object]]:
    """Rows of question, answer and solution. A larger count only adds to a smaller one's rows."""
    generator = random.Random(seed)
    for template in islice(cycle(_TEMPLATES), count):
        story = template(generator)
        yield {
            "question": story.question,
            "answer": str(story.answer),
            "solution": "\n".join([*story.steps, f"So {story.conclusion}."]),
            "template": template.__name__.strip("_"),
            "step_count": len(story.steps),
        }
