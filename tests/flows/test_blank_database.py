import sqlite3
from contextlib import closing

import pytest

from corrigo.flows.blank_database import copy_blank, keep_blank


@pytest.fixture
def migrated(tmp_path, monkeypatch):
    """Still open, with its rows in the write-ahead log, as a running server holds it."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with closing(sqlite3.connect(tmp_path / "first.db")) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE alembic_version AS SELECT 'head' AS version"
        )
        yield tmp_path / "first.db"


def test_the_next_server_starts_from_the_kept_database(migrated, tmp_path):
    assert not copy_blank(tmp_path / "next.db")
    keep_blank(migrated)
    assert copy_blank(tmp_path / "next.db")
    with closing(sqlite3.connect(tmp_path / "next.db")) as copy:
        assert copy.execute("SELECT * FROM alembic_version").fetchall() == [("head",)]


@pytest.mark.parametrize("left", [0, 100, 4096])
def test_a_damaged_one_is_passed_over_and_replaced(migrated, tmp_path, left):
    keep_blank(migrated)
    (kept,) = (tmp_path / "cache/corrigo").iterdir()
    kept.write_bytes(kept.read_bytes()[:left])
    assert not copy_blank(tmp_path / "next.db")
    assert not (tmp_path / "next.db").exists()
    keep_blank(migrated)
    assert copy_blank(tmp_path / "next.db")


def test_a_cache_that_cannot_be_written_stops_nothing(migrated, tmp_path):
    (tmp_path / "cache").write_text("a file, where the folder should be")
    keep_blank(migrated)
    assert not copy_blank(tmp_path / "next.db")
