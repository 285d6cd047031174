"""A corpus of each format that was ever released still opens whole."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import corrigo
from corrigo.cli import app
from corrigo.pipelines.recipe import Recipe
from corrigo.storage import sql
from corrigo.storage.history.manifest import FORMAT
from corrigo.storage.records import TABLES
from corrigo.synth.engines.protocol import Identity, RequestFailed
from tests.support.embedding import BagOfWords

CORPORA = Path(__file__).parent.parent / "corpora"
FORMATS = range(1, FORMAT + 1)


@pytest.fixture(params=FORMATS)
def stored(request, tmp_path):
    return shutil.copytree(CORPORA / f"format-{request.param}", tmp_path / "corpus")


def run(*command):
    result = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_every_row_of_every_version_is_read(stored):
    manifests = [json.loads(path.read_text()) for path in (stored / "versions").iterdir()]
    assert len(manifests) >= 2
    for manifest in manifests:
        corpus = corrigo.open(stored, at=f"v{manifest['number']}")
        for name, count in manifest["counts"].items():
            rows = corpus.sql(f'FROM "{name}"').to_dicts()
            assert len([TABLES[name].load(row) for row in rows]) == count
        assert Recipe.model_validate(manifest["recipe"]).policy
    heights = {name: corpus.sql(f'FROM "{name}"').height for name in sql.views()}
    assert all(heights[name] for name in ("sft", "rl", "preferences", "difficulty", "rounds"))


@pytest.mark.parametrize(
    ("view", "released"),
    [("sft", "ef13b2c04a86"), ("preferences", "9a796325d1ac"), ("step_labels", "383fec1e0faf")],
)
def test_a_version_of_format_1_keeps_the_rows_that_its_own_release_gave(view, released):
    rows = corrigo.open(CORPORA / "format-1", at="v2").sql(f"FROM {view} ORDER BY ALL").to_dicts()
    assert not any(row.pop(added, None) for row in rows for added in ("history", "tools"))
    assert hashlib.sha256(json.dumps(rows).encode()).hexdigest().startswith(released)


def test_a_version_of_format_1_can_be_exported_as_paths():
    corpus = corrigo.open(CORPORA / "format-1")
    stored, paths = (
        {s["kind"] for row in corpus.dataset("hf", **options) for s in row["segments"]}
        for options in ({}, {"render": "path"})
    )
    assert stored - paths == {"error", "reflection"}


def test_it_passes_check_exports_and_takes_a_new_version(stored, builder):
    run("check", "--corpus", stored)
    run("export", "hf", "--out", stored.parent / "out", "--at", "nightly", "--corpus", stored)
    before = corrigo.open(stored).sql("FROM attempts ORDER BY id")
    builder.build({"problems": builder.write("new.jsonl", [{"question": "2 + 2?", "answer": 4}])})
    assert corrigo.open(stored).version == "v3"
    assert corrigo.open(stored, at="v2").sql("FROM attempts ORDER BY id").equals(before)
    # A newer verifier checks the attempts again, and signs them.
    after = corrigo.open(stored).sql("FROM attempts ORDER BY id")
    assert after.drop("verifier").equals(before.drop("verifier"))


def test_a_rebuild_asks_the_model_for_nothing_and_keeps_every_id(stored, builder, monkeypatch):
    BagOfWords(monkeypatch)
    manifest = json.loads((stored / "versions" / "v2.json").read_text())
    before, model = corrigo.open(stored), manifest["models"]["policy"]
    named = "FROM problems SEMI JOIN (FROM ledger WHERE stage = 'import') ON problem_id = id"
    rows = before.sql(f"SELECT question, answer, reference {named} ORDER BY line").to_dicts()
    recipe = manifest["recipe"] | {"problems": builder.write("problems.jsonl", rows), "tag": None}
    identity = Identity(revision=model["revision"], fingerprint=model["fingerprint"])
    monkeypatch.setattr("tests.support.building._identity", lambda settings: identity)

    def refuse(request):
        raise RequestFailed("not now")

    builder.build(recipe, policy=refuse)
    # A request that had failed is sent again by any later build.
    assert len(builder.policy.requests) == before.sql("FROM failures").height <= 1
    for table in ("problems", "attempts", "variants", "notes", "corrections"):
        old, new = (
            {*c.sql(f"SELECT id FROM {table}")["id"]} for c in (before, corrigo.open(stored))
        )
        assert old == new, table
