from corrigo.storage.history import shards
from corrigo.storage.records.problems import Problem
from corrigo.storage.stores.store import open_store


def rows_by_shard(folder, count, length):
    writer = shards.ShardWriter(open_store(folder), "work")
    writer.add(
        Problem(id=str(n), question="q" * length, answer="1", source="s") for n in range(count)
    )
    return [shard.rows for shard in writer.finish()["problems"]]


def test_a_shard_ends_at_its_rows_or_its_bytes(tmp_path, monkeypatch):
    assert rows_by_shard(tmp_path, 20_001, 10) == [20_000, 1]
    monkeypatch.setattr(shards, "SHARD_BYTES", 2_000_000)
    assert rows_by_shard(tmp_path, 600, 10_000) == [250, 250, 100]
