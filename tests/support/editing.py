"""A user's folder of files and a recipe, to be edited between builds."""

import re

from corrigo.storage.history.integrity import find_faults
from tests.support.building import Builder

VIEWS = ("sft", "rl", "preferences", "step_labels", "recovery_prompts", "difficulty")
STORIES = [
    "A baker fills {} trays with {} rolls each. How many rolls is that?",
    "Each of {} ferries carries {} cars. Count all the cars.",
    "What do {} tickets cost at {} dollars apiece?",
    "The orchard has {} rows of {} pear trees. Give the number of trees.",
]


def working(a, b, slip=0, opening="Multiply."):
    return f"{opening}\nThat is {a} * {b} = {a * b + slip}.\nThe answer is {a * b + slip}."


def policy(request):
    """Each setting leaves a mark on the text, and every other sample is wrong."""
    a, b = map(int, re.findall(r"\d+", request.messages[-1].content)[:2])
    mark = "".join(chr(97 + int(digit, 16)) for digit in request.identity()[:6])
    return working(a, b, 10 * (request.sample % 2), f"Method {mark} applies.")


class Project:
    """`problems` and `attempts` are the rows of the two files that `recipe` names."""

    def __init__(self, builder, monkeypatch):
        self.builder, self._monkeypatch = builder, monkeypatch
        self.problems, self.attempts, self.asked = [], [], []
        for number in range(3):
            self.add_problem(number)
        self.recipe = {
            "problems": str(builder.folder / "problems.jsonl"),
            "attempts": {"source": str(builder.folder / "attempts.jsonl")},
            "task": {},
        }

    def add_problem(self, number):
        a, b = 12 + number, 31 + 2 * number
        question = STORIES[number % len(STORIES)].format(a, b)
        self.problems.append({"question": question, "answer": a * b, "topic": "products"})
        self.attempts += [{"question": question, "response": working(a, b, n)} for n in (0, 1, 2)]

    def build(self, builder=None):
        """Gives what the build said was superseded."""
        self.builder.write("problems.jsonl", self.problems)
        self.builder.write("attempts.jsonl", self.attempts)
        builder, samples = builder or self.builder, self.recipe.get("generate") is not None
        self.outcome = builder.build(self.recipe, policy if samples else None)
        if samples and builder is self.builder:
            self.asked += [(builder.policy.model, r.identity()) for r in builder.policy.requests]
        return [note for note in builder.messages.notes if note.startswith("superseded")]

    def assert_fresh(self, views=VIEWS):
        """The views are those of a first build, and nothing was paid for twice."""
        folder = self.builder.folder / f"fresh-{self.outcome.manifest.name}"
        self.build(fresh := Builder(folder, self._monkeypatch))
        for view in views:
            query = f"FROM {view} ORDER BY ALL"
            assert self.builder.sql(query) == fresh.sql(query), view
        assert len(self.asked) == len(set(self.asked))
        assert not any(find_faults(self.builder.store).values())
