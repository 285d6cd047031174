"""A quick stand-in for the embedding model: texts with the same words get the same vector."""

import re
import zlib

import numpy as np

from corrigo.synth import embeddings


class BagOfWords:
    def __init__(self, monkeypatch):
        self.loads, self.texts = 0, []
        monkeypatch.setattr(embeddings, "_load", self._load)

    def encode(self, texts, **_):
        self.texts += texts
        vectors = np.full((len(texts), 256), 1e-3, np.float32)
        for row, text in enumerate(texts):
            for word in re.findall(r"\w+", text.lower()):
                vectors[row, zlib.crc32(word.encode()) % 256] += 1
        return vectors

    def _load(self, name, revision):
        self.loads += 1
        return self
