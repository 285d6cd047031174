import pytest

from corrigo.storage.history.integrity import find_faults
from tests.support.editing import Project

CORRECTING = {"diagnose": {"locate": ["arithmetic"]}, "correct": {"methods": ["exact_fix"]}}
SAMPLED = "FROM attempts WHERE sampling IS NOT NULL ORDER BY id"


@pytest.fixture
def project(builder, monkeypatch):
    project = Project(builder, monkeypatch)
    project.recipe["generate"] = {"samples": 2}
    return project


@pytest.mark.parametrize(
    "slip", [{"task": {"system": "Be exatc."}}, {"generate": {"samples": 2, "temperature": 7}}]
)
def test_a_slip_that_is_undone_leaves_nothing_and_costs_nothing(builder, project, slip):
    right = project.recipe = project.recipe | CORRECTING
    project.build()
    project.recipe = right | slip
    project.build()
    project.recipe = right
    assert "6 attempts sampled under another" in project.build()[-1]
    assert not builder.policy.requests
    for query in (SAMPLED, "FROM sft ORDER BY id"):
        assert builder.sql(query) == builder.sql(query, "v1") != builder.sql(query, "v2")


@pytest.mark.parametrize("adaptive", [None, {"min_samples": 1, "max_samples": 3}])
def test_fewer_samples_leave_the_first_ones(project, adaptive):
    project.recipe["generate"] = {"samples": 4}
    project.build()
    project.recipe["generate"] = {"samples": 2, "adaptive": adaptive}
    assert "beyond `samples`" in project.build()[0]
    project.assert_fresh()


def test_another_checkpoint_stays_and_is_trained_on_while_the_task_is_its_own(builder, project):
    def models(view):
        ids = f"SELECT attempt_id FROM {view}"
        return builder.value(
            f"SELECT list(DISTINCT model ORDER BY model) FROM attempts WHERE id IN ({ids})"
        )

    del project.recipe["attempts"]
    project.build()
    project.recipe["policy"] = {"model": "tuned"}
    assert not project.build()
    assert models("sft") == ["policy", "tuned"]
    project.recipe["task"] = {"answer_format": "line"}
    project.build()
    assert models("sft") == ["tuned"]
    assert builder.value("SELECT count(DISTINCT model) FROM pass_at_k") == 2
    project.recipe["task"] = {}
    project.build()
    assert builder.sql("FROM sft ORDER BY id") == builder.sql("FROM sft ORDER BY id", "v2")


def test_overrides_hold_for_rows_that_leave_and_come_back(builder, project):
    del project.recipe["attempts"]
    right = project.recipe = project.recipe | CORRECTING
    project.build()
    first, second, _ = builder.value("SELECT list(id ORDER BY id) FROM sft WHERE method = 'plain'")
    correction = builder.value("SELECT min(id) FROM corrections")
    overrides = [{"id": id, "withdraw": True} for id in (first, correction)]
    right["overrides"] = builder.write("o.jsonl", [*overrides, {"id": second, "verdict": "wrong"}])
    project.build()
    for project.recipe in (right | {"task": {"system": "Be exatc."}}, right):
        project.build()
    assert builder.sql("FROM sft ORDER BY id") == builder.sql("FROM sft ORDER BY id", "v2")
    assert not any(find_faults(builder.store).values())


def test_a_section_that_leaves_the_recipe_takes_its_rows_from_the_named_problems(builder, project):
    bare = dict(project.recipe)
    project.recipe |= CORRECTING | {"reformulate": {"formats": ["choice4"], "max_pass_rate": 1}}
    project.recipe["select"] = {"size": 2}
    project.build()
    project.recipe = bare | {"limit": 1}
    sections = [said.split("`")[1] for said in project.build()]
    assert sections == ["diagnose", "correct", "reformulate", "select"]
    for table in ("diagnoses", "corrections", "variants", "placements"):
        assert builder.value(f"SELECT count(DISTINCT problem_id) FROM {table}") == 2
    project.recipe = bare
    project.build()
    project.assert_fresh()


def test_a_teachers_verdicts_go_with_the_teacher(builder):
    row = {"question": "What is 2 + 2?", "answer": 4, "response": "\\boxed{\\text{twice a pair}}"}
    recipe = {"attempts": builder.write("a.jsonl", [row])}
    for model, ruling, verdict in (("lax", "same", "correct"), ("strict", "different", "wrong")):
        ruled = recipe | {"verify": {"teacher": True}, "teacher": {"model": model}}
        builder.build(ruled, teacher=lambda _, ruling=ruling: f"Ruling: {ruling}")
        assert builder.value("SELECT verdict FROM attempts") == verdict
    builder.build(recipe)
    assert builder.value("SELECT verdict FROM attempts") == "undecided"
