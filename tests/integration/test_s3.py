"""A corpus on a real S3 server."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import corrigo
from corrigo.pipelines.progress import Progress
from corrigo.storage import journal
from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.history import versions
from corrigo.storage.history.integrity import find_faults
from corrigo.storage.stores.resending import SECONDS_BETWEEN_SENDS
from corrigo.storage.stores.store import open_store
from tests.storage.test_commit import add, drafted, ids, land
from tests.support import sums
from tests.support.server import ScriptedServer
from tests.support.services import eventually, free_ports, kill_family, running
from tests.train.corpora import add_version, problem


@pytest.mark.parametrize("kind", ["disk", "s3"])
def test_both_stores_keep_one_contract(kind, on_s3, tmp_path):
    store = open_store(on_s3 if kind == "s3" else tmp_path / "corpus")
    assert open_store(str(store)).url("a") == store.url("a")
    assert store.list("a") == [] and not store.exists("a/b")
    with pytest.raises(FileNotFoundError):
        store.read("a/b")
    assert store.create("a/b", b"12345") and not store.create("a/b", b"other")
    assert [store.read("a/b", *span) for span in [(), (1, 2), (3,), (3, 9), (5, 1), (0, 0)]] == [
        *(b"12345", b"23", b"45", b"45", b"", b"")
    ]
    store.copy("a/b", "a/c/d")
    store.write("ab", b"")
    for line in (b"x\n", b"y\n"):
        appender = store.appender("a/b")
        appender.append(line)
        assert store.read("a/b").endswith(line)
        appender.close()
    assert store.read("a/b") == b"12345x\ny\n"
    assert [file.path for file in store.list("a")] == ["a/b", "a/c/d"]
    assert abs(store.list("a")[0].modified - time.time()) < 60
    store.delete("a")
    store.delete("missing")
    assert [(file.path, file.size) for file in store.list("")] == [("ab", 0)]


def test_a_journal_of_many_segments_is_read_back_whole(on_s3, monkeypatch):
    monkeypatch.setattr(journal, "_BLOCK_BYTES", 1000)
    writer, texts = journal.Journal(open_store(on_s3)), ["é" * (7 * n) for n in range(100)]
    for n, text in enumerate(texts):
        writer.put(f"k{n}", text)
        assert writer.get(f"k{n}") == [text]
    writer.close()
    reader = journal.Journal(open_store(on_s3))
    assert [reader.get(f"k{n}") for n in range(100)] == [[text] for text in texts]
    assert len(open_store(on_s3).list("journal")) > 20


def test_every_command_gives_what_it_gives_on_a_disk(on_s3, prefect, tmp_path):
    sums.write_sums(tmp_path / "problems.jsonl", range(1, 41))
    exports = []
    with ScriptedServer(sums.answer) as server:
        checks = {"checks": ["(SELECT count(*) FROM sft) > 9"], "tag": "good"}
        recipe = sums.write_recipe(tmp_path, server.url, **sums.STAGES, **checks)
        for corpus in (tmp_path / "corpus", on_s3):
            assert "Warning" not in sums.run("build", recipe, "--corpus", corpus)
            out = tmp_path / f"{len(exports)}.jsonl"
            sums.run("export", "trl-grpo", "--out", out, "--at", "good", "--corpus", corpus)
            exports.append(out.read_text())
        assert "Nothing changed since v1" in sums.run("build", recipe, "--corpus", on_s3)
    assert exports[0] == exports[1] != ""
    assert sums.rows(on_s3) == sums.rows(tmp_path / "corpus")
    assert sums.value(on_s3, "SELECT count(*) FROM corrections") > 9
    counted = sums.run("sql", "SELECT count(*) n FROM attempts", "--format=json", "--corpus", on_s3)
    assert json.loads(counted) == [{"n": 80}]
    assert "v1: ok" in sums.run("check", "--corpus", on_s3)
    assert "Deleted 0 files" in sums.run("gc", "--corpus", on_s3)

    store = open_store(on_s3)
    for file in store.list(""):
        open_store(tmp_path / "download").write(file.path, store.read(file.path))
    assert sums.rows(tmp_path / "download") == sums.rows(on_s3)


def test_queries_go_on_during_a_build_and_a_kill_harms_nothing(on_s3, prefect, tmp_path):
    store, gate = open_store(on_s3), sums.Gate(10 + 30)
    sums.write_sums(tmp_path / "problems-1.jsonl", range(1, 6))
    with ScriptedServer(gate) as server:
        build = ("build", sums.write_recipe(tmp_path, server.url), "--corpus", on_s3)
        sums.run(*build)
        before, files = sums.rows(on_s3), store.list("data") + store.list("versions")
        sums.write_sums(tmp_path / "problems-2.jsonl", range(6, 41))
        with running(sums.command(*build), tmp_path / "build.log") as process:
            eventually(lambda: gate.held, "the build to be under way")
            assert store.list("work") and sums.rows(on_s3) == before
            assert "Deleted 0 files" in sums.run("gc", "--corpus", on_s3)
            time.sleep(2 * SECONDS_BETWEEN_SENDS)
            kill_family(process)
        assert store.list("data") + store.list("versions") == files
        eventually(lambda: not server.totals.in_flight, "the held calls to be dropped")
        gate.open()
        sums.run(*build)
    assert sums.value(on_s3, "SELECT count(*) FROM attempts") == 80 == server.totals.completions
    assert sums.value(on_s3, "SELECT sum(calls) FROM usage") == 80
    sums.run("gc", "--corpus", on_s3)
    assert store.list("work") == []


def test_training_reads_from_s3_and_records_its_runs_there(on_s3, tmp_path, monkeypatch):
    from tests.pipelines import test_training as training

    training.in_this_process(monkeypatch)
    model = {"engine": "transformers", "model": str(training.tiny_model(tmp_path / "tiny"))}
    records = [r for n in range(6) for r in problem(n, "train" if n < 4 else "validation")]
    add_version(open_store(on_s3), records, {"policy": model, "generate": {"max_tokens": 4}})
    recipe = training.recipe(tmp_path, sft=training.QUICK, output=str(tmp_path / "weights"))
    training.train(recipe, on_s3, "latest", Progress())
    runs = corrigo.open(on_s3).sql("SELECT stage, checkpoint FROM runs ORDER BY finished")
    assert runs["stage"].to_list() == ["eval", "sft", "eval"]
    assert runs["checkpoint"][1].startswith(str(tmp_path / "weights"))


def test_of_racing_commits_exactly_one_lands(on_s3):
    add(open_store(on_s3), "first")
    winners = ["first"]
    for turn in range(10):
        drafts = {f"{turn}{name}": drafted(open_store(on_s3), f"{turn}{name}") for name in "ab"}
        together = threading.Barrier(2)

        def race(draft, together=together):
            create = draft.store.create

            def at_once(path, data):
                together.wait(60)
                return create(path, data)

            # Both have seen that the number is free, so only the server can tell them apart.
            draft.store.create = at_once
            try:
                return land(draft).name
            except CorrigoError as error:
                return "refused" if "Another build" in str(error) else error

        with ThreadPoolExecutor(2) as pool:
            outcomes = dict(zip(drafts, pool.map(race, drafts.values()), strict=True))
        assert sorted(outcomes.values()) == ["refused", f"v{turn + 2}"]
        winners += [name for name, outcome in outcomes.items() if outcome != "refused"]
    store = open_store(on_s3)
    assert ids(store) == sorted(winners) and not any(find_faults(store).values())
    assert versions.latest(store).parent == 10


def test_what_is_wrong_with_a_bucket_is_said_plainly(on_s3, monkeypatch):
    with pytest.raises(UserError, match="There is no corpus"):
        corrigo.open(on_s3)
    with pytest.raises(UserError, match="no bucket `absent`"):
        corrigo.open("s3://absent/prefix")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
    with pytest.raises(UserError, match="refuses these credentials") as refusal:
        corrigo.open(on_s3)
    assert "not-the-secret" not in str(refusal.value)
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{free_ports(1)[0]}")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with pytest.raises(CorrigoError, match="AWS_ENDPOINT_URL"):
        corrigo.open(on_s3)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(UserError, match="no credentials"):
        corrigo.open(on_s3)
