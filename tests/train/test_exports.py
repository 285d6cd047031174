import csv
import dataclasses
import errno
import hashlib
import json
from collections import Counter

import pyarrow.parquet as pq
import pytest

from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.history.manifest import Input
from corrigo.storage.stores.store import open_store
from corrigo.train.exports import FORMATS, Options, dataset, export, shuffle, source
from corrigo.train.exports.options import parse_mix
from tests.train.corpora import add_version, correction, problem, segment


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def ids(corpus, **options):
    return list(dataset(*corpus, "hf", **options)["id"])


@pytest.mark.parametrize("format", sorted(set(FORMATS) - {"harbor", "notes"}))
def test_the_same_version_and_options_give_the_same_bytes(apples, tmp_path, format):
    for name in "ab":
        export(*apples, format, tmp_path / name, Options(seed=3))
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    record = json.loads((tmp_path / "a/corrigo-export.json").read_text())
    assert record["version"] == "v1"
    for file in record["files"]:
        assert hashlib.sha256(contents(tmp_path / "a")[file["name"]]).hexdigest() == file["sha256"]


def test_the_order_depends_on_the_seed_and_not_on_how_rows_are_stored(apples, store):
    for number in reversed(range(6)):
        manifest = add_version(store, problem(number))
    assert ids((store, manifest)) == ids(apples) != ids(apples, seed=1)
    assert sorted(ids(apples)) == sorted(ids(apples, seed=1))


def test_a_single_file_holds_one_split_and_tells_of_the_other(apples, tmp_path):
    done = export(*apples, "hf", tmp_path / "a.parquet", Options())
    assert set(pq.read_table(tmp_path / "a.parquet")["split"].to_pylist()) == {"train"}
    assert "validation split (8 rows)" in done.notes[0]
    assert set(dataset(*apples, "hf", split="validation")["problem_id"]) == {"p6", "p7"}


def test_shards_hold_the_rows_in_order_and_replace_an_earlier_export_wholly(apples, tmp_path):
    export(*apples, "verl-rl", tmp_path / "out", Options())
    done = export(*apples, "hf", tmp_path / "out", Options(shard_rows=10, split="train"))
    assert [file.rows for file in done.files] == [10, 10, 4]
    shards = [f"train-0000{number}-of-00003.parquet" for number in range(3)]
    assert set(contents(tmp_path / "out")) == {*shards, "README.md", "corrigo-export.json"}
    table = pq.read_table([tmp_path / "out" / name for name in shards])
    assert table["id"].to_pylist() == ids(apples)
    assert b"huggingface" not in (pq.read_metadata(tmp_path / "out" / shards[0]).metadata or {})


def test_a_mix_keeps_its_shares_among_the_rows_that_the_format_takes(store):
    extra = [
        correction(0, f"own{n}", segment("7."), family="intervention", finished=n < 2)
        for n in range(9)
    ]
    corpus = store, add_version(store, [r for n in range(6) for r in problem(n)] + extra)
    rows = dataset(*corpus, "verl-sft", mix=parse_mix("plain=2, intervention=1"))
    assert Counter(rows["method"]) == {"plain": 4, "own0": 1, "own1": 1}


def test_where_can_consult_other_tables(apples):
    where = "sft.attempt_id IN (SELECT attempt_id FROM diagnoses) AND method = 'rollback' -- only"
    assert sorted(ids(apples, where=where)) == [f"rollback{number}" for number in range(6)]


def test_text_stays_text_in_csv_and_on_one_line_in_jsonl(store, tmp_path):
    text = '=SUM(1, 2) "so"\u2028\nend'
    row = dataclasses.replace(correction(0, "rollback", segment("7.")), prompt=text)
    corpus = store, add_version(store, [row])
    for name in ("a.csv", "a.jsonl"):
        export(*corpus, "hf", tmp_path / name, Options())
    with open(tmp_path / "a.csv", newline="") as file:
        assert [row["prompt"] for row in csv.DictReader(file)] == ["'" + text]
    (line,) = (tmp_path / "a.jsonl").read_text().splitlines()
    assert json.loads(line)["prompt"] == text


@pytest.mark.parametrize(
    ("format", "options", "message"),
    [
        ("trl_sft", {}, "Did you mean `trl-sft`"),
        ("hf", {"where": "metod = 'plain'"}, "whose columns are id, problem_id"),
        ("hf", {"where": "method ="}, "--where"),
        ("hf", {"where": ""}, "--where"),
        ("hf", {"where": "true; SELECT 1"}, "--where"),
        ("hf", {"where": "method::INT = 1"}, "--where"),
        ("hf", {"where": "false"}, "no train rows that meet --where"),
        ("openai", {"where": "NOT finished"}, "8 rows left out"),
        ("hf", {"mix": {"reflexion": 1}}, "Did you mean `reflection`"),
        ("openai", {"mix": {"intervention": 1}}, "can take no row"),
        ("hf", {"mix": {"plain": 0}}, "above 0"),
        ("trl-grpo", {"mix": {"plain": 1}}, "have a method"),
        ("trl-sft", {"rungs": "all"}, "--rungs is for"),
        ("trl-sft", {"view": "rl"}, "--view is for"),
        ("trl-sft", {"split": "valid"}, "Did you mean `validation`"),
        ("trl-sft", {"max_length": 0}, "at least 1"),
        ("trl-sft", {"tokenizer": "./no/such/folder"}, "--tokenizer"),
    ],
)
def test_a_mistake_is_explained_and_writes_nothing(apples, tmp_path, format, options, message):
    with pytest.raises(UserError, match=message):
        export(*apples, format, tmp_path / "deep/out", Options(**options))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("text", ["plain", "plain=x", "plain=1,plain=2", ""])
def test_a_malformed_mix_is_refused(text):
    with pytest.raises(UserError, match="--mix"):
        parse_mix(text)


def test_tokens_need_a_tokenizer(store, tmp_path):
    with pytest.raises(UserError, match="--tokenizer"):
        export(store, add_version(store, problem(0)), "trl-sft", tmp_path / "out", Options())


@pytest.mark.parametrize(
    "out",
    ["mine", "earlier", "input.jsonl", "corpus", "corpus/data/x.parquet", "mine/notes", "a.json"],
)
def test_an_export_destroys_nothing_but_an_export(store, tmp_path, out):
    (tmp_path / "input.jsonl").write_text("{}")
    inputs = [Input(source=str(tmp_path / "input.jsonl"), sha256="0")]
    corpus = store, add_version(store, problem(0), inputs=inputs)
    export(*corpus, "hf", tmp_path / "earlier", Options())
    for folder in ("mine", "earlier"):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "notes").write_text("Keep this.")
    before = open_store(tmp_path).list("")
    with pytest.raises(UserError, match="--out"):
        export(*corpus, "hf", tmp_path / out, Options())
    assert open_store(tmp_path).list("") == before


@pytest.mark.parametrize("out", ["out", "out.jsonl"])
def test_a_full_disk_leaves_the_earlier_export_whole(apples, tmp_path, out):
    def failing(rows):
        yield next(rows)
        raise OSError(errno.ENOSPC, "No space left on device")

    export(*apples, "openai", tmp_path / out, Options())
    before = open_store(tmp_path).list("")
    with pytest.raises(CorrigoError, match="No space left"):
        export(*apples, "openai", tmp_path / out, Options(seed=1), failing)
    assert open_store(tmp_path).list("") == before


def test_a_missing_shard_is_named_and_not_blamed_on_where(store, tmp_path):
    manifest = add_version(store, problem(0))
    store.delete(path := manifest.tables["corrections"][0].path)
    with pytest.raises(CorrigoError, match=path) as caught:
        export(store, manifest, "hf", tmp_path / "out", Options(where="finished"))
    assert not isinstance(caught.value, UserError)


def test_the_order_is_the_same_when_the_shuffle_takes_many_runs_and_buckets(apples, monkeypatch):
    in_one_piece = ids(apples)
    monkeypatch.setattr(shuffle, "_BUCKET_ROWS", 2)
    monkeypatch.setattr(shuffle, "_RUN_BYTES", 1)
    assert ids(apples) == in_one_piece
    assert len(in_one_piece) == 24


def test_a_view_that_needs_more_than_the_memory_limit_is_still_exported(apples, monkeypatch):
    with_room = dataset(*apples, "stepwise").to_list()
    monkeypatch.setattr(source, "_SETTINGS", "SET memory_limit = '2MB'")
    assert dataset(*apples, "stepwise").to_list() == with_room
