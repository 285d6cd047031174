"""A corpus of each format that was ever released still opens whole."""

import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import corrigo
from corrigo.cli import app
from corrigo.pipelines.recipe import Recipe
from corrigo.storage import sql
from corrigo.storage.manifest import FORMAT
from corrigo.storage.records import TABLES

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
