"""Seeded problems that each ask for one small function, for trying a very small model."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

_WORDS = (
    "apple", "bridge", "cat", "delta", "echo", "fig", "level", "harbour", "ink", "jam", "kayak",
    "lemon", "moon", "noon", "olive", "pear", "quilt", "radar", "sky", "tea", "umbrella", "willow",
    "ant", "acorn", "ash", "elm", "egg", "owl", "oak", "otter", "lid",
)  # fmt: skip
_TESTS = 60
# Enough to meet every question that the parts can make.
_MOST_DRAWS = 20_000


@dataclass(frozen=True)
class _Part:
    name: str
    """Its word in the function's name."""
    words: str
    code: str
    """Over `x`, one item, or over `kept`, the list of those that count."""


def _number_parts(r: random.Random) -> tuple[list[_Part], list[_Part]]:
    k, m = r.randint(3, 9), r.randint(3, 5)
    tests = [
        _Part("even", "even numbers", "x % 2 == 0"),
        _Part("odd", "odd numbers", "x % 2 == 1"),
        _Part("negative", "negative numbers", "x < 0"),
        _Part("large", f"numbers of {k} or more", f"x >= {k}"),
        _Part("small", f"numbers below {k}", f"x < {k}"),
        _Part("multiples", f"multiples of {m}", f"x % {m} == 0"),
        _Part("non_multiples", f"numbers that are not multiples of {m}", f"x % {m} != 0"),
        _Part("near", f"numbers that are at most {k} away from zero", f"abs(x) <= {k}"),
    ]
    results = [
        _Part("sum_squares", "the sum of the squares of its {}", "sum(x * x for x in kept)"),
        _Part("count_distinct", "how many different {} it has", "len(set(kept))"),
        _Part("largest", "the largest of its {}, or 0 if it has none", "max(kept, default=0)"),
        _Part("last", "the last of its {}, or None if it has none", "kept[-1] if kept else None"),
        _Part("descending", "a list of its {}, from largest to smallest",
              "sorted(kept, reverse=True)"),
        _Part("spread", "the largest of its {} less the smallest, or 0 if it has none",
              "max(kept) - min(kept) if kept else 0"),
        _Part("unique", "a list of its {} in their order, each only once",
              "list(dict.fromkeys(kept))"),
    ]  # fmt: skip
    return tests, results


def _word_parts(r: random.Random) -> tuple[list[_Part], list[_Part]]:
    k, letter = r.randint(4, 5), r.choice("aelo")
    tests = [
        _Part("long", f"words of {k} letters or more", f"len(x) >= {k}"),
        _Part("short", f"words of fewer than {k} letters", f"len(x) < {k}"),
        _Part("capital", "words that start with a capital", "x[0].isupper()"),
        _Part("palindromes", "words that read the same backwards, case included", "x == x[::-1]"),
        _Part(f"with_{letter}", f"words that contain a lower-case {letter}", f"{letter!r} in x"),
        _Part(f"without_{letter}", f"words with no lower-case {letter}", f"{letter!r} not in x"),
    ]
    results = [
        _Part("count", "how many {} it has", "len(kept)"),
        _Part("join", "its {} as one string, with a hyphen between them", "'-'.join(kept)"),
        _Part("initials", "the first letters of its {}, as one string",
              "''.join(x[0] for x in kept)"),
        _Part("longest", "the longest of its {} (the first in a tie), or None if it has none",
              "max(kept, key=len, default=None)"),
        _Part("lengths", "a dict that maps each of its {} to its length",
              "{x: len(x) for x in kept}"),
        _Part("reverse", "a list of its {}, each spelt backwards", "[x[::-1] for x in kept]"),
    ]  # fmt: skip
    return tests, results


def _numbers(r: random.Random) -> list[int]:
    """Often from a narrow range, so that they repeat, lie on a boundary or are all negative."""
    low = r.randint(-11, 8)
    return r.choices(range(low, low + r.choice((4, 8, 20))), k=r.randint(3, 6))


def _sentence(r: random.Random) -> str:
    words = r.choices(_WORDS, k=r.randint(3, 5))
    return " ".join(word.title() if r.random() < 0.35 else word for word in words)


_Draw = Callable[[random.Random], Any]
_FAMILIES: tuple[tuple[str, str, str, _Draw, _Draw], ...] = (
    ("numbers", "a list of integers", "numbers", _number_parts, _numbers),
    ("sentence", "a string of words", "sentence.split()", _word_parts, _sentence),
)


def functions(count: int, seed: int = 0) -> Iterator[dict[str, object]]:
    """Rows of question, tests and solution. A larger count only adds to a smaller one's rows.

    No question comes twice, so there are fewer than `count` if the questions run out.
    """
    generator, asked = random.Random(seed), set[tuple[_Part, _Part]]()
    for argument, what, items, parts, draw in islice(cycle(_FAMILIES), _MOST_DRAWS):
        if len(asked) == count:
            return
        test, result = map(generator.choice, parts(generator))
        if (test, result) in asked:
            continue
        asked.add((test, result))
        name = f"{result.name}_{test.name}"
        solution = (
            f"def {name}({argument}):\n"
            f"    kept = [x for x in {items} if {test.code}]\n"
            f"    return {result.code}\n"
        )
        scope: dict[str, Any] = {}
        exec(solution, scope)  # It is made of the texts above, and nothing else.
        inputs = [draw(generator) for _ in range(_TESTS)]
        # The first test that fails is shown, and one with an empty result says little.
        inputs.sort(key=lambda given: not scope[name](given))
        tests = (f"assert {name}({x!r}) == {scope[name](x)!r}" for x in [*inputs, inputs[0][:0]])
        yield {
            "question": f"Write a Python function `{name}({argument})` that takes {what} and "
            f"returns {result.words.format(test.words)}.",
            "tests": list(dict.fromkeys(tests)),
            "solution": solution,
            "topic": argument,
        }
