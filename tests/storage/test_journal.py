from corrigo.storage.journal import Journal
from corrigo.storage.stores.store import open_store


def test_a_value_is_on_disk_as_soon_as_it_is_put(tmp_path):
    writer = Journal(open_store(tmp_path))
    writer.put("k", {"text": "a\nb \u2028 é"})
    assert Journal(open_store(tmp_path)).get("k") == [{"text": "a\nb \u2028 é"}]
    assert writer.get("k") == [{"text": "a\nb \u2028 é"}]
    assert writer.get("other") == []
    writer.close()


def test_writers_have_their_own_segments_and_read_each_other(tmp_path):
    store = open_store(tmp_path)
    first, second = Journal(store), Journal(store)
    first.put("a", 1)
    assert first.get("b") == []
    second.put("b", 2)
    first.close()
    second.close()
    assert len(store.list("journal")) == 2
    assert (first.get("a"), first.get("b"), second.get("a")) == ([1], [2], [1])


def test_torn_and_damaged_lines_cost_only_themselves(tmp_path):
    store = open_store(tmp_path)
    lines = [
        b'{"key":"a","value":1}',
        b'{"key":"b","val\0\0',
        b"",
        b'{"key":"c","value":3}',
        b'{"key":"d","value":4',
    ]
    store.write("journal/old.jsonl", b"\n".join(lines))
    journal = Journal(store)
    assert [journal.get(key) for key in "abcd"] == [[1], [], [3], []]
    journal.put("d", 5)
    journal.close()
    assert Journal(store).get("d") == [5]
