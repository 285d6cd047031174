"""Embedding as a visible part of a stage."""

from collections.abc import Sequence

from corrigo.pipelines.progress import Progress
from corrigo.synth.embeddings import Embedder, Encode, Vectors


def with_progress(embedder: Embedder, progress: Progress, stage: str) -> Encode:
    """Show progress while the model works. Texts in the cache take no time and are not shown."""

    def encode(texts: Sequence[str]) -> Vectors:
        if not (missing := embedder.missing(texts)):
            return embedder.encode(texts)
        progress.start(stage, len(missing))
        try:
            return embedder.encode(texts, progress.advance)
        finally:
            progress.finish()

    return encode
