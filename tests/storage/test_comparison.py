from dataclasses import replace

from corrigo.storage.history.comparison import RowChanges, compare
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.stores.store import open_store
from tests.train.corpora import add_version, segment

EDITS = [
    ({}, {}),
    ({"steps": ("a", "b")}, {"steps": ("b", "a")}),
    ({"steps": ("a", "a")}, {"steps": ("b", "b")}),
    ({"steps": ("ab",)}, {"steps": ("a", "b")}),
    ({"prompt": "a", "response": "b"}, {"prompt": "b", "response": "a"}),
    ({"prompt": "a", "response": "a"}, {"prompt": "b", "response": "b"}),
    ({"system": None}, {"system": ""}),
    ({"system": "a"}, {"answer": "a"}),
    ({"turns": None}, {"turns": ()}),
    ({"line": None}, {"line": 0}),
    ({"turns": (segment("a"),)}, {"turns": (segment("a", train=False),)}),
]


def test_the_least_edit_counts_as_a_change_and_a_rewritten_twin_does_not(tmp_path):
    store = open_store(tmp_path)
    plain = Attempt(id="", problem_id="p", model="m", sample_index=0, prompt="", response="")
    before, after = (
        add_version(store, [replace(plain, id=str(n), **edit) for n, edit in enumerate(side)])
        for side in zip(*EDITS, strict=True)
    )
    assert compare(store, before, after).rows == {"attempts": RowChanges(0, 0, len(EDITS) - 1)}
