"""The accepted notes of a corpus, ready for retrieval."""

from corrigo.pipelines.recipe import Recipe
from corrigo.storage.draft import Draft
from corrigo.storage.records.notes import Note
from corrigo.storage.records.table import load
from corrigo.synth.embeddings import Embedder
from corrigo.synth.notes.bank import Bank

_SOURCES = """
SELECT id, question FROM problems
WHERE id IN (SELECT unnest(problem_ids) FROM notes WHERE status = 'accepted')
"""


def open_bank(recipe: Recipe, corpus: Draft) -> Bank:
    assert recipe.notes is not None
    rows = corpus.rows("FROM notes WHERE id IN (SELECT id FROM bank) ORDER BY id")
    return Bank(
        notes=tuple(load(Note, row) for row in rows),
        questions={row["id"]: row["question"] for row in corpus.rows(_SOURCES)},
        encode=Embedder(recipe.embeddings, corpus.store).encode,
        settings=recipe.notes,
    )
