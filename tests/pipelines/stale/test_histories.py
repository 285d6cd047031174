"""After any short history of edits and builds, the views are those of a first build."""

import random

import pytest

from tests.support.editing import Project

SECTIONS = {
    "screen": {"semantic": None},
    "diagnose": {"locate": ["arithmetic", "reference"], "inject": {"slips": 1}},
    "correct": {"methods": ["exact_fix", "sibling_splice"]},
    "reformulate": {"formats": ["cloze"], "max_pass_rate": 1, "samples": 1},
    "select": {"validation": 0},
}


def other(draw, holder, key, *values):
    """Change a value to another of these. With few to choose from, edits are often undone."""
    holder[key] = draw.choice([value for value in values if value != holder.get(key, values[0])])


def gold(project, draw):
    draw.choice(project.problems)["answer"] ^= 1


def column(project, draw):
    row = draw.choice(project.problems)
    solution = f"Count them: {row['answer'] - 5} + 5 = {row['answer']}."
    other(draw, row, *draw.choice([("solution", None, solution), ("topic", "products", "sums")]))


def wording(project, draw):
    old = draw.choice(project.problems)["question"]
    new = draw.choice([old.replace(" ", "  ", 1), old.swapcase(), f"{old}!"])
    for row in (*project.problems, *project.attempts):
        if row["question"] == old:
            row["question"] = new


def response(project, draw):
    draw.choice(project.attempts)["response"] += " Done."


def attempt_field(project, draw):
    row = draw.choice(project.attempts)
    fields = [
        ("system", None, "Be terse."),
        ("finish_reason", None, "length"),
        ("model", None, "m"),
    ]
    other(draw, row, *draw.choice(fields))


def model_name(project, draw):
    other(draw, project.recipe["attempts"], "model", None, "ckpt", "checkpoint")


def task(project, draw):
    settings = [("system", None, "Be exact."), ("answer_format", "boxed", "line")]
    other(draw, project.recipe["task"], *draw.choice([*settings, ("thinking", False, True)]))


def sampling(project, draw):
    settings = [("temperature", 0.7, 1.0), ("seed", 0, 1), ("top_p", 1.0, 0.9)]
    other(draw, project.recipe["generate"], *draw.choice(settings))


def samples(project, draw):
    other(draw, project.recipe["generate"], "samples", 3, 2, 1)


def section(project, draw):
    name = draw.choice(list(SECTIONS))
    other(draw, project.recipe, name, SECTIONS[name], None)
    if project.recipe["diagnose"] is None:
        project.recipe["correct"] = None


def more_rows(project, draw):
    project.add_problem(len(project.problems))
    draw.shuffle(project.attempts)


EDITS = [gold, column, wording, response, attempt_field, model_name]
EDITS += [task, sampling, samples, section, more_rows]


HISTORIES = 3


@pytest.mark.parametrize("seed", range(HISTORIES))
def test_a_history_leaves_no_trace_in_the_views(builder, monkeypatch, seed):
    draw, project = random.Random(seed), Project(builder, monkeypatch)
    project.recipe |= {"generate": {"samples": 3}, **SECTIONS}
    project.build()
    # Between them, the histories make every kind of edit.
    edits = [*EDITS[seed % HISTORIES :: HISTORIES], *draw.choices(EDITS, k=4)]
    draw.shuffle(edits)
    for between_builds in (edits[::2], edits[1::2]):
        for edit in between_builds:
            edit(project, draw)
        project.build()
    project.assert_fresh()
