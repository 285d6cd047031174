"""Whatever interrupts a commit, the earlier versions stay readable and no half version appears."""

import errno
import functools
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from corrigo.storage.draft import Draft
from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.history import versions
from corrigo.storage.history.commit import commit
from corrigo.storage.history.garbage import collect, find_garbage
from corrigo.storage.history.integrity import find_faults
from corrigo.storage.history.leases import leased
from corrigo.storage.records.problems import Problem
from corrigo.storage.sql.query import query_result
from corrigo.storage.stores.store import open_store

_FILE_CALLS = ("link", "replace", "fsync", "unlink")


def drafted(store, name):
    draft = Draft(store, versions.latest(store))
    draft.add([Problem(id=name, question="?", answer="1", source="s")])
    return draft


def land(draft):
    return commit(draft, recipe={}, inputs=[], models={}, usage={})


def add(store, name):
    draft = Draft(store, versions.latest(store))
    with leased(store, draft.folder, draft.parent):
        draft.add([Problem(id=name, question=f"{name}?", answer="1", source="s")])
        return land(draft)


def ids(store, at="latest"):
    with query_result(store, versions.resolve(store, at), "SELECT id FROM problems") as result:
        return sorted(name for (name,) in result.fetchall())


@pytest.fixture
def store(tmp_path):
    store = open_store(tmp_path / "corpus")
    add(store, "a")
    return store


def fail_at(step, fault, patch):
    """Make the step-th call that changes the file system run `fault` first."""
    calls = itertools.count()

    def call(real, *args, **kwargs):
        if next(calls) == step:
            fault()
        return real(*args, **kwargs)

    for name in _FILE_CALLS:
        patch(os, name, functools.partial(call, getattr(os, name)))


def kill_each_step(folder):
    """Runs in a process of its own, which forks a victim for each step until one survives."""
    for step in itertools.count():
        store = open_store(f"{folder}/{step}")
        subprocess.run(["cp", "-r", f"{folder}/corpus", str(store)], check=True)
        if (child := os.fork()) == 0:
            fail_at(step, lambda: os.kill(os.getpid(), signal.SIGKILL), setattr)
            add(store, "b")
            os._exit(0)
        if os.waitpid(child, 0)[1] == 0:
            print(step)
            return


def test_a_kill_at_any_step_leaves_the_old_version_or_the_whole_new_one(store, tmp_path):
    script = f"import tests.storage.test_commit as t; t.kill_each_step({str(tmp_path)!r})"
    steps = int(subprocess.check_output([sys.executable, "-c", script]))
    outcomes = []
    for step in range(steps):
        killed = open_store(tmp_path / str(step))
        outcomes.append(ids(killed))
        assert ids(killed, "v1") == ["a"]
        assert not any(find_faults(killed).values())
        add(killed, "c")
        collect(killed, find_garbage(killed))
        assert ids(killed) == [*outcomes[-1], "c"]
    assert outcomes == sorted(outcomes) and (outcomes[0], outcomes[-1]) == (["a"], ["a", "b"])


def test_a_full_disk_at_any_step_harms_no_version(store, monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    for step in itertools.count():
        with monkeypatch.context() as patch:
            fail_at(step, full, patch.setattr)
            try:
                add(store, "b")
                break
            except OSError:
                pass
        assert ids(store, "v1") == ["a"]
        assert not any(find_faults(store).values())
    assert step > 10
    assert ids(store) == ["a", "b"]


def test_of_racing_commits_one_lands_and_the_others_are_told_why(store):
    drafts = [drafted(store, name) for name in "bcde"]
    together = threading.Barrier(len(drafts))

    def race(draft):
        together.wait()
        try:
            return land(draft).name
        except CorrigoError as error:
            return "refused" if "Another build" in str(error) else error

    with ThreadPoolExecutor(len(drafts)) as pool:
        assert sorted(pool.map(race, drafts)) == ["refused", "refused", "refused", "v2"]
    assert len(ids(store)) == 2


@pytest.mark.parametrize(
    ("harm", "fault"),
    [
        (lambda path: path.unlink(), "is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "bytes instead of"),
        (lambda path: path.write_bytes(path.read_bytes()[::-1]), "does not match its hash"),
    ],
)
def test_check_names_a_damaged_shard_and_spares_the_versions_without_it(store, harm, fault):
    shard = add(store, "b").tables["problems"][-1]
    harm(store.root / shard.path)
    faults = find_faults(store)
    assert faults["v1"] == [] and ids(store, "v1") == ["a"]
    assert shard.path in faults["v2"][0] and fault in faults["v2"][0]
    with pytest.raises(CorrigoError, match=shard.path):
        ids(store)


def test_a_damaged_manifest_is_named_and_earlier_versions_still_open(store):
    add(store, "b")
    store.write("versions/v2.json", b'{"format": 1, "num')
    assert "v2.json is damaged" in find_faults(store)["v2"][0]
    assert ids(store, "v1") == ["a"]


def test_check_finds_a_reference_to_a_missing_row(store):
    draft = Draft(store, versions.latest(store))
    draft.insert("diagnoses", "SELECT 'ghost' AS attempt_id, 'a' AS problem_id")
    land(draft)
    assert find_faults(store)["v2"] == [
        "rows of `diagnoses` whose attempt_id is not in `attempts`: 1"
    ]


def test_a_newer_format_is_refused_by_name(store):
    store.write("versions/v2.json", json.dumps({"format": 99, "package_version": "9.0"}).encode())
    with pytest.raises(UserError, match=r"format 99, written by Corrigo 9\.0"):
        versions.latest(store)


def test_gc_removes_old_versions_only_when_asked_and_never_a_tagged_one(store):
    for name in "aab":
        draft = Draft(store, versions.latest(store))
        with leased(store, draft.folder, draft.parent):
            draft.add([Problem(id=name, question=draft.id, answer="1", source="s")])
            land(draft)
    versions.set_tag(store, "first", 1)
    store.write("journal/j.jsonl", b"{}\n")
    assert find_garbage(store).files == []
    garbage = find_garbage(store, keep=1)
    assert (garbage.versions, len(garbage.files)) == ([2, 3], 3)
    collect(store, garbage)
    assert find_faults(store) == {"v1": [], "v4": []}
    assert store.exists("journal/j.jsonl")
    assert add(store, "c").name == "v5"


def test_gc_spares_a_running_build_and_its_parent(store):
    draft = drafted(store, "b")
    with leased(store, draft.folder, draft.parent):
        (shard,) = (s for s in draft.shards["problems"] if s.path.startswith("work"))
        store.copy(shard.path, "data" + shard.path.removeprefix(draft.folder))
        add(store, "c")
        assert find_garbage(store, keep=1).files == []
    assert len(find_garbage(store).files) == 1


def test_gc_removes_what_a_dead_build_left(store):
    draft = drafted(store, "b")
    gone = subprocess.Popen(["true"])
    gone.wait()
    lease = {"host": os.uname().nodename, "pid": gone.pid, "parent": 1}
    store.write(f"{draft.folder}/lease.json", json.dumps(lease).encode())
    collect(store, find_garbage(store))
    assert store.list("work") == []
