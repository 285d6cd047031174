"""An index of passages: tantivy's BM25, and if asked, FAISS over embeddings beside it."""

import fcntl
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import tantivy
from tantivy import Filter, Occur, Query

from corrigo.storage.ids import digest
from corrigo.storage.local_files import cache_folder
from corrigo.synth.embeddings import Embedder, Encode
from corrigo.synth.neighbours import load_faiss
from corrigo.synth.tasks.search.passages import Passage, in_pieces, read_passages
from corrigo.synth.tasks.search.settings import PassageSettings

CANDIDATES = 20
"""How many of each ranking's best go into a fusion."""
# Raise it when the same passages would be indexed differently.
_FORMAT = 2
_FUSION_OFFSET = 60  # Cormack et al.'s constant for reciprocal rank fusion.
_FEWEST_TERMS, _MOST_TERMS = 3, 64
_QUICK_TO_READ = 20_000
_BATCH = 8192
# These scripts put no space between words, or before Korean's particles, so a character is a word.
_UNSPACED = re.compile("([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3])")
_ASKING = "what which who whom whose when where why how do does did has have had were from s"
_ANALYZER = (
    tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    .filter(Filter.remove_long(60))
    .filter(Filter.lowercase())
    .filter(Filter.ascii_fold())
    .filter(Filter.stopword("english"))
    .filter(Filter.custom_stopword(_ASKING.split()))
    .filter(Filter.stemmer("english"))
    .build()
)
_SCHEMA = (
    tantivy.SchemaBuilder()
    .add_text_field("title", tokenizer_name="terms", index_option="freq")
    .add_text_field("text", tokenizer_name="terms", index_option="freq")
    .add_integer_field("key", indexed=True)
    .add_bytes_field("passage", stored=True)
    .build()
)


def terms(text: str) -> list[str]:
    """The stems by which a text is searched."""
    return _ANALYZER.analyze(_spaced(text))


def _spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(r" \1 ", text)


class Index:
    def __init__(self, words: tantivy.Index, vectors: Any, embedder: Embedder | None) -> None:
        words.config_reader("manual")
        self._searcher, self._vectors, self._embedder = words.searcher(), vectors, embedder

    @classmethod
    def of(cls, passages: Iterable[Passage], embedder: Embedder | None = None) -> "Index":
        """In memory, for the few passages of one problem."""
        words, encode = tantivy.Index(_SCHEMA), embedder.uncached if embedder else None
        return cls(words, _fill(words, passages, encode, 15_000_000), embedder)

    @classmethod
    def cached(cls, settings: PassageSettings, embedder: Embedder | None = None) -> "Index":
        """Of the settings' files. It is made once, by whichever process first asks."""
        name = digest(_FORMAT, settings.contents(), embedder and embedder.fingerprint)
        folder = cache_folder() / "passages" / name
        folder.parent.mkdir(parents=True, exist_ok=True)
        with open(folder.with_suffix(".lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                _write(
                    folder, read_passages(settings.parts()), embedder.encode if embedder else None
                )
        vectors = embedder and load_faiss().read_index(str(folder / "vectors.faiss"))
        return cls(tantivy.Index.open(str(folder)), vectors, embedder)

    def __contains__(self, passage: Passage) -> bool:
        return bool(self._searcher.doc_freq("key", passage.key))

    def search(self, query: str, count: int) -> list[Passage]:
        if self._embedder is None:
            return self._by_words(query, count)
        scores, depth = Counter[Passage](), max(count, CANDIDATES)
        _, (keys,) = self._vectors.search(self._embedder.uncached([query]), depth)
        alike = [one for key in keys for one in self._best(_term("key", int(key)), 1)]
        for ranking in (self._by_words(query, depth), alike):
            for rank, passage in enumerate(ranking, 1):
                scores[passage] += 10**9 // (_FUSION_OFFSET + rank)
        return [passage for passage, _ in scores.most_common(count)]

    def _by_words(self, query: str, count: int) -> list[Passage]:
        """A query is only its words. Nothing in it is an operator."""
        stems = list(dict.fromkeys(terms(query)))[:_MOST_TERMS]
        # In a large index, words that stand in a tenth of it take half the time and hardly rank.
        counts = [self._searcher.doc_freq("text", stem) for stem in stems]
        most = max(_QUICK_TO_READ, self._searcher.num_docs // 10, *sorted(counts)[:_FEWEST_TERMS])
        stems = [stem for stem, passages in zip(stems, counts, strict=True) if passages <= most]
        clauses = [(Occur.Should, _term(f, stem)) for stem in stems for f in ("title", "text")]
        return self._best(Query.boolean_query(clauses), count)

    def _best(self, query: Query, count: int) -> list[Passage]:
        # Without a count of all matches, tantivy skips the blocks that cannot reach the top.
        hits = self._searcher.search(query, count, count=False).hits
        return [Passage(*orjson.loads(self._searcher.doc(at)["passage"][0])) for _, at in hits]


def _term(field: str, value: object) -> Query:
    return Query.term_query(_SCHEMA, field, value, index_option="freq")


def _write(folder: Path, passages: Iterable[Passage], encode: Encode | None) -> None:
    partial = folder.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    vectors = _fill(tantivy.Index(_SCHEMA, str(partial)), passages, encode, 512_000_000)
    if vectors is not None:
        load_faiss().write_index(vectors, str(partial / "vectors.faiss"))
    partial.rename(folder)


def _fill(
    words: tantivy.Index, passages: Iterable[Passage], encode: Encode | None, memory: int
) -> Any:
    """Gives the index of their vectors, if they are to be encoded."""
    words.register_tokenizer("terms", _ANALYZER)
    seen, vectors = set[int](), None
    # One thread keeps the passages in order, and so equal scores rank alike in every build.
    writer = words.writer(memory, num_threads=1)
    pieces = in_pieces(passages)
    while batch := list(islice(pieces, _BATCH)):
        new = {key: passage for passage in batch if (key := passage.key) not in seen}
        seen.update(new)
        for key, (title, text) in new.items():
            document = tantivy.Document(title=_spaced(title), text=_spaced(f"{title} {text}"))
            document.add_integer("key", key)
            document.add_bytes("passage", orjson.dumps([title, text]))
            writer.add_document(document)
        if encode and new:
            vectors = _with_vectors(vectors, encode, list(new), list(new.values()))
    writer.commit()
    writer.wait_merging_threads()
    return vectors


def _with_vectors(
    index: Any, encode: Encode, keys: Sequence[int], passages: Sequence[Passage]
) -> Any:
    vectors = encode([f"{title}\n{text}".strip() for title, text in passages])
    if index is None:
        faiss = load_faiss()
        layout = "IDMap,HNSW32,SQfp16"
        index = faiss.index_factory(vectors.shape[1], layout, faiss.METRIC_INNER_PRODUCT)
        faiss.ParameterSpace().set_index_parameter(index, "efSearch", 128)
    index.add_with_ids(vectors, np.array(keys, np.int64))
    return index
