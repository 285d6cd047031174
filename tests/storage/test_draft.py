import pytest

from corrigo.storage.draft import Draft
from corrigo.storage.history.commit import commit, differs_from
from corrigo.storage.records.attempts import Attempt, Verdict
from corrigo.storage.records.decisions import Decision
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Kind, Origin, Segment
from corrigo.storage.records.table import load
from corrigo.storage.stores.store import open_store


def problem(name, **fields):
    return Problem(**{"id": name, "question": f"{name}?", "answer": "1", "source": "s"} | fields)


def decision(subject, stage="select"):
    return Decision(
        subject_id=subject, problem_id=subject, stage=stage, filter="f", kept=False, reason="r"
    )


@pytest.fixture
def draft(tmp_path):
    return Draft(open_store(tmp_path / "it's a=b corpus"), None)


def committed(draft):
    return Draft(draft.store, commit(draft, recipe={}, inputs=[], models={}, usage={}))


def test_a_record_comes_back_as_it_went_in(draft):
    turn = Segment(text="'; DROP \0", kind=Kind.TOOL_OUTPUT, origin=Origin.TOOL, train=False)
    attempt = Attempt(
        id="a", problem_id="p", model="m", sample_index=0, prompt="q", response="x\ny",
        steps=("x\n", "y"), turns=(turn,), verdict=Verdict.WRONG, temperature=0.7,
    )  # fmt: skip
    draft.add([attempt])
    assert [load(Attempt, row) for row in draft.rows("FROM attempts")] == [attempt]


def test_a_first_shard_of_nulls_does_not_fix_the_wrong_type(draft):
    draft.add([problem("a")])
    draft.add([problem("b", reference="worked", line=7)])
    assert draft.value("SELECT max(reference) || sum(line) FROM problems") == "worked7"


def test_a_row_replaces_the_older_one_with_its_key(draft):
    draft.add([problem("a"), problem("b")])
    draft.add([problem("a", answer="2")])
    assert draft.value("SELECT list(answer ORDER BY id) FROM problems") == ["2", "1"]


def test_removing_rewrites_only_the_shards_that_hold_a_match(draft):
    draft.add([problem("a", line=1), problem("b")])
    draft.add([problem("c")])
    untouched = draft.shards["problems"][1]
    draft.remove("problems", "line = $line", line=1)
    assert draft.value("SELECT list(id ORDER BY id) FROM problems") == ["b", "c"]
    assert untouched in draft.shards["problems"]


def test_replacing_writes_only_the_difference(draft):
    draft.add([decision("a"), decision("z", stage="screen")])
    first = draft.shards["decisions"]
    fresh = """SELECT subject_id, subject_id AS problem_id, 'select' AS stage, 'f' AS filter,
               false AS kept, 'r' AS reason FROM unnest($ids) AS t(subject_id)"""
    draft.replace("decisions", "stage = 'select'", fresh, ids=["a", "b"])
    assert draft.shards["decisions"][0] == first[0]
    assert [shard.rows for shard in draft.shards["decisions"]] == [2, 1]
    draft.replace("decisions", "stage = 'select'", fresh, ids=["b"])
    assert draft.value("SELECT list(subject_id ORDER BY subject_id) FROM decisions") == ["b", "z"]


def test_the_same_rows_in_other_shards_are_no_change(draft):
    draft.add([problem("a"), problem("b")])
    draft = committed(draft)
    draft.add([problem("b")])
    assert draft.shards != draft.parent.tables
    assert not differs_from(draft, draft.parent)
    draft.add([problem("b", answer="2")])
    assert differs_from(draft, draft.parent)


def test_unchanged_shards_are_shared_between_versions(draft):
    draft.add([problem("a")])
    second = committed(draft)
    second.add([problem("b")])
    third = committed(second)
    assert second.parent.tables["problems"][0] in third.parent.tables["problems"]
    assert (third.parent.number, third.parent.parent) == (2, 1)
    assert len(draft.store.list("data")) == 2
