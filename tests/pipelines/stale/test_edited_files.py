import pytest

from tests.support.editing import Project, working


@pytest.fixture
def project(builder, monkeypatch):
    return Project(builder, monkeypatch)


def by_model(builder):
    rows = builder.sql("SELECT model, count(*) AS n FROM attempts GROUP BY ALL")
    return {row["model"]: row["n"] for row in rows}


def test_a_mended_gold_supersedes_the_old_problem_until_it_is_undone(builder, project):
    project.problems[0]["answer"] = 373
    project.build()
    old = builder.value("SELECT id FROM problems WHERE answer = '373'")
    project.problems[0]["answer"] = 372
    (said,) = project.build()
    assert "1 problem whose gold" in said
    assert builder.sql("SELECT subject_id, reason FROM decisions") == [
        {"subject_id": old, "reason": "Its question now has the gold 372."}
    ]
    project.assert_fresh()
    assert builder.value("SELECT count(*) FROM rl WHERE answer = '373'", "v1") == 1
    assert not project.build() and not project.outcome.changed
    project.problems[0]["answer"] = 373
    project.build()
    assert builder.sql("FROM sft ORDER BY id") == builder.sql("FROM sft ORDER BY id", "v1")


def test_a_mended_question_does_not_lose_to_its_old_self_as_a_duplicate(builder, project):
    del project.recipe["attempts"]
    project.recipe["screen"] = {"semantic": None}
    right = project.problems[0]["question"]
    project.problems[0]["question"] = right.replace("that?", "thta?")
    project.build()
    project.problems[0]["question"] = right
    assert project.build()
    assert builder.value("SELECT question FROM rl WHERE answer = '372'") == right


def test_rows_that_are_merely_absent_stay_and_follow_the_task(builder, project):
    project.build()
    del project.problems[2], project.attempts[6:], project.attempts[0]
    project.add_problem(3)
    assert not project.build()
    assert builder.value("SELECT count(*) FROM rl") == 4 and by_model(builder) == {"imported": 12}
    project.recipe["task"] = {"system": "Be exact."}
    project.build()
    systems = "SELECT system FROM sft JOIN problems p ON p.id = problem_id ORDER BY answer"
    assert [row["system"] for row in builder.sql(systems)] == ["Be exact."] * 2 + [
        None,
        "Be exact.",
    ]


def test_the_first_file_to_name_a_problem_gives_its_columns(builder):
    def build(*names, **references):
        for name, solution in references.items():
            row = {"question": "What is 2 + 2?", "answer": 4, "file": name, "solution": solution}
            builder.write(name, [row])
        builder.build({"problems": [str(builder.folder / name) for name in names]})
        return builder.value("SELECT [meta ->> 'file', reference] FROM problems")

    assert build("a", "b", a=None, b="By b.") == ["a", "By b."]
    assert build("a", "b", b="By b, mended.") == ["a", "By b, mended."]
    assert "superseded: the reference or other columns of 1 problem" in builder.messages.notes
    assert build("a", "b", "c", c="By c.") == ["a", "By b, mended."]
    assert sum("unchanged" in note for note in builder.messages.notes) == 2
    assert build("d", "a", "b", "c", d="By d.") == ["d", "By d."]
    assert build("c", "b", "a", "d") == ["c", "By c."]
    assert build("a") == ["a", None]


def test_an_attempt_keeps_its_id_through_edits_of_its_other_fields(builder, project):
    project.attempts[0]["steps"] = project.attempts[0]["response"].split("\n", 1)
    project.build()
    ids = builder.sql("SELECT id, sample_index FROM attempts ORDER BY id")
    del project.attempts[0]["steps"]
    project.attempts[3]["finish_reason"] = "length"
    project.attempts[4]["score"] = 0.5
    assert project.build() == ["superseded: the prompt or other fields of 3 imported attempts"]
    assert builder.sql("SELECT id, sample_index FROM attempts ORDER BY id") == ids
    assert builder.value("SELECT max(meta ->> 'score') FROM attempts") == "0.5"
    project.assert_fresh()


@pytest.mark.parametrize("name", ["attempts.jsonl", "moved.jsonl"])
def test_naming_the_model_later_does_not_double_its_attempts(builder, project, name):
    project.build()
    project.recipe["attempts"] = {"source": builder.write(name, project.attempts), "model": "m"}
    assert "9 imported attempts" in project.build()[0]
    assert by_model(builder) == {"m": 9}


def test_a_mended_response_takes_the_place_of_the_old_one(builder, project):
    project.build()
    project.attempts[3]["response"] += " Done."
    project.attempts.reverse()
    project.recipe["attempts"]["model"] = "m"
    project.build()
    assert by_model(builder) == {"m": 9}
    project.assert_fresh()


@pytest.mark.parametrize("model", ["first", "second"])
def test_a_new_batch_under_an_old_name_adds_to_the_corpus(builder, project, model):
    project.recipe["attempts"]["model"] = "first"
    project.build()
    for row in project.attempts[1:]:
        row["response"] = working(1, 2, opening=row["response"])
    project.recipe["attempts"]["model"] = model
    assert not project.build()
    assert by_model(builder) == ({"first": 17} if model == "first" else {"first": 9, "second": 9})
    assert any("no longer in it, but kept" in note for note in builder.messages.notes)


def test_an_edit_that_gives_a_withdrawn_row_a_new_id_is_pointed_out(builder, project):
    project.build()
    withdrawn = builder.value("SELECT min(id) FROM attempts")
    project.recipe["overrides"] = builder.write("o.jsonl", [{"id": withdrawn, "withdraw": True}])
    project.build()
    project.recipe["attempts"]["model"] = "m"
    project.build()
    assert f"1 withdrawn row, such as {withdrawn}" in builder.messages.warnings[0]


def test_attempts_that_stand_under_two_names_are_left_under_todays(builder, project):
    unnamed = project.recipe["attempts"]
    for project.recipe["attempts"] in (
        [unnamed, unnamed | {"model": "m"}],
        unnamed | {"model": "m"},
    ):
        project.build()
    assert builder.value("SELECT count(*) FROM attempts", "v1") == 18
    assert by_model(builder) == {"m": 9}
