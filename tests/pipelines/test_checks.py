import pytest

from corrigo.pipelines.stages.commit import ChecksFailed
from corrigo.storage.errors import UserError
from corrigo.storage.history import versions
from corrigo.storage.history.garbage import find_garbage

THREE = {"enough problems": "SELECT count(*) >= 3, count(*) AS problems FROM problems"}


def build(builder, count, **sections):
    rows = [{"question": f"What is {n} + 1?", "answer": str(n + 1)} for n in range(count)]
    recipe = {"problems": builder.write("p.jsonl", rows), "generate": {"samples": 1}, **sections}
    return builder.build(recipe, policy=lambda request: "\\boxed{1}")


def test_a_failed_version_is_kept_once_and_is_neither_latest_nor_tagged(builder):
    build(builder, 1, tag="nightly")
    for _ in range(2):
        with pytest.raises(ChecksFailed, match=r"v2 fails 1(.|\n)*problems \(problems = 2\)"):
            build(builder, 2, checks=THREE, tag="nightly")
    store = builder.store
    assert versions.version_numbers(store) == [1, 2]
    assert (versions.latest(store).number, versions.tags(store)) == (1, {"nightly": 1})
    assert versions.read_version(store, 2).failed_checks == ("enough problems (problems = 2)",)
    assert builder.value("SELECT count(*) FROM attempts", at="v2") == 2
    assert find_garbage(store).files == []

    passed = build(builder, 3, checks=THREE, tag="nightly").manifest
    assert (passed.number, passed.parent, versions.tags(store)) == (3, 1, {"nightly": 3})
    assert len(builder.policy.requests) == 1
    assert builder.value("SELECT sum(calls) FROM usage") == 3


def test_the_same_rows_pass_once_the_check_is_eased(builder):
    with pytest.raises(ChecksFailed):
        build(builder, 2, checks=THREE)
    assert build(builder, 2, checks=["count(*) >= 2 FROM problems"]).manifest.name == "v2"


def test_a_new_check_is_applied_to_unchanged_rows(builder):
    build(builder, 2)
    with pytest.raises(ChecksFailed, match="still `latest`"):
        build(builder, 2, checks=THREE, tag="good")
    assert (versions.version_numbers(builder.store), versions.tags(builder.store)) == ([1], {})


@pytest.mark.parametrize("earlier", ["latest", "nightly"])
def test_drift_is_measured_once_there_is_a_version_to_compare_with(builder, earlier):
    drift = f"(SELECT count(*) FROM problems) < 2 * (SELECT count(*) FROM {earlier}.problems)"
    (finding,) = build(builder, 2, checks=drift, tag="nightly").findings
    assert "skipped" in finding.detail
    assert build(builder, 3, checks=drift, tag="nightly").findings[0].detail == ""
    with pytest.raises(ChecksFailed):
        build(builder, 6, checks=drift, tag="nightly")


def test_null_no_rows_one_false_row_and_a_bad_value_all_fail(builder):
    checks = {
        "null": "SELECT avg(confidence) > 0 FROM diagnoses",
        "empty": "SELECT true FROM diagnoses",
        "each": "SELECT verdict = 'correct', verdict FROM attempts",
        "cast": "SELECT bool_and(question::INT > 0) FROM problems",
        "fine": "SELECT bool_and(question <> 'latest.problems') FROM problems;",
    }
    with pytest.raises(ChecksFailed) as failure:
        build(builder, 2, checks=checks)
    details = [finding.detail[:16] for finding in failure.value.outcome.findings]
    assert details == [
        "it gave null",
        "its query gave n",
        "verdict = wrong",
        "Conversion Error",
        "",
    ]


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"checks": {"typo": "SELECT count(*) > 0 FROM latest.atempts"}}, "`typo`.*atempts"),
        ({"checks": ["SELECT count(*) FROM sft"]}, "not true or false"),
        ({"checks": ["true; COPY problems TO 'x.csv'"]}, "one query"),
        ({"checks": ["SELECT count(*) > 0 FROM v9.sft"]}, "no corpus"),
        ({"checks": [{"a": "true"}]}, "list of SQL conditions"),
        ({"tag": "latest"}, "cannot be a tag"),
    ],
)
def test_a_check_that_cannot_run_is_refused_before_any_call(builder, sections, message):
    with pytest.raises(UserError, match=message):
        build(builder, 1, **sections)
    assert not builder.policy.requests and not builder.corpus.exists()
