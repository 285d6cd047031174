"""Sentence embeddings."""

from corrigo.storage.settings import Settings


class EmbeddingSettings(Settings):
    pass
