"""Sentence embeddings, cached in the corpus by content and model.

The cache is a folder of immutable files for each model. A file holds a header, the hashes of its
texts, and then their vectors in half precision, so that looking a text up reads no vector.
"""

import contextlib
import functools
import hashlib
import logging
import struct
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from pydantic import Field

from corrigo.storage.errors import UserError
from corrigo.storage.ids import digest
from corrigo.storage.settings import ModelName, Settings
from corrigo.storage.stores.store import Store

if TYPE_CHECKING:
    import numpy as np

Vectors: TypeAlias = "np.typing.NDArray[np.float32]"
Encode: TypeAlias = Callable[[Sequence[str]], Vectors]

_HEADER = struct.Struct("<II")
_KEY_BYTES = 16
# A build that is killed loses at most one file's worth of work.
_FILE_ROWS = 2048


class EmbeddingSettings(Settings):
    """The sentence-transformers model behind semantic screening, clusters and diversity."""

    model: ModelName = Field("sentence-transformers/all-MiniLM-L6-v2", min_length=1)
    """A name on the Hugging Face Hub, or a folder. Similarity thresholds suit the default."""
    revision: str | None = None
    """A branch, tag or commit. A corpus keeps to the commit that it first used."""


class Embedder:
    """Cheap to make: the model is loaded only when a text is not in the cache."""

    def __init__(self, settings: EmbeddingSettings, store: Store) -> None:
        self._settings = settings
        self._store = store
        self._places: dict[bytes, tuple[str, int]] = {}
        self._shapes: dict[str, tuple[int, int]] = {}

    @functools.cached_property
    def fingerprint(self) -> str:
        """Changes with the model. It is known without loading it."""
        folder = Path(self._settings.model)
        if not folder.is_dir():
            return digest(self._settings.model, self._settings.revision)
        hashes = {}
        for path in folder.rglob("*"):
            name = path.relative_to(folder).as_posix()
            if path.is_file() and not name.startswith("."):
                with open(path, "rb") as file:
                    hashes[name] = hashlib.file_digest(file, "sha256").hexdigest()
        return digest(hashes)

    def missing(self, texts: Sequence[str]) -> list[str]:
        """The distinct texts that are not in the cache."""
        self._read_keys()
        # Like lengths waste no padding, and any order of the input makes the same batches.
        return sorted({t for t in texts if _key(t) not in self._places}, key=lambda t: (len(t), t))

    def encode(self, texts: Sequence[str], advance: Callable[[int], None] | None = None) -> Vectors:
        """A unit vector for each text. `advance` is told how many more the model has done."""
        missing = self.missing(texts)
        for start in range(0, len(missing), _FILE_ROWS):
            batch = missing[start : start + _FILE_ROWS]
            self._write([_key(text) for text in batch], self._compute(batch))
            if advance:
                advance(len(batch))
        return self._gather([_key(text) for text in texts])

    def uncached(self, texts: Sequence[str]) -> Vectors:
        """For texts that come one at a time, such as queries: each would get a file of its own."""
        return _unit(self._compute(list(texts)).astype("float32"))

    def _compute(self, texts: list[str]) -> Vectors:
        model = self._model
        with _quiet():
            vectors: Vectors = model.encode(texts, batch_size=32, show_progress_bar=False)
        return vectors

    @functools.cached_property
    def _model(self) -> Any:
        name, pin = self._settings.model, f"{self._folder}/commit"
        if Path(name).is_dir():
            return _load(name, None)
        if self._store.exists(pin):
            return _load(name, self._store.read(pin).decode() or self._settings.revision)
        model = _load(name, self._settings.revision)
        from huggingface_hub import try_to_load_from_cache

        config = try_to_load_from_cache(name, "config.json", revision=self._settings.revision)
        if isinstance(config, str):
            self._store.create(pin, Path(config).parent.name.encode())
        return model

    @property
    def _folder(self) -> str:
        return f"embeddings/{self.fingerprint}"

    def _read_keys(self) -> None:
        for file in self._store.list(self._folder):
            if not file.path.endswith(".f16") or file.path in self._shapes:
                continue
            if file.size < _HEADER.size:
                continue
            rows, width = _HEADER.unpack(self._store.read(file.path, 0, _HEADER.size))
            # A damaged file is only a cache miss.
            if file.size == _HEADER.size + rows * (_KEY_BYTES + 2 * width):
                data = self._store.read(file.path, _HEADER.size, rows * _KEY_BYTES)
                keys = [data[at : at + _KEY_BYTES] for at in range(0, len(data), _KEY_BYTES)]
                self._note(file.path, keys, width)

    def _note(self, path: str, keys: list[bytes], width: int) -> None:
        self._shapes[path] = (len(keys), width)
        for row, key in enumerate(keys):
            self._places.setdefault(key, (path, row))

    def _write(self, keys: list[bytes], vectors: Vectors) -> None:
        halves = _unit(vectors).astype("<f2")
        data = b"".join([_HEADER.pack(*halves.shape), *keys, halves.tobytes()])
        path = f"{self._folder}/{hashlib.sha256(data).hexdigest()[:32]}.f16"
        self._store.write(path, data)
        self._note(path, keys, halves.shape[1])

    def _gather(self, keys: list[bytes]) -> Vectors:
        import numpy as np

        wanted: dict[str, tuple[list[int], list[int]]] = {}
        for position, key in enumerate(keys):
            path, row = self._places[key]
            positions, rows = wanted.setdefault(path, ([], []))
            positions.append(position)
            rows.append(row)
        width = max((width for _, width in self._shapes.values()), default=0)
        vectors = np.empty((len(keys), width), np.float32)
        for path, (positions, rows) in wanted.items():
            data = self._store.read(path, _HEADER.size + self._shapes[path][0] * _KEY_BYTES)
            halves = np.frombuffer(data, "<f2").reshape(-1, width)
            vectors[positions] = _unit(halves[rows].astype(np.float32))
        return vectors


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="replace")).digest()[:_KEY_BYTES]


def _unit(vectors: Vectors) -> Vectors:
    unit: Vectors = vectors / ((vectors * vectors).sum(axis=1, keepdims=True) ** 0.5).clip(1e-12)
    return unit


def _load(name: str, revision: str | None) -> Any:
    with _quiet():
        import torch
        from sentence_transformers import SentenceTransformer

        try:
            try:
                # Trying the disk first keeps a build off the network once it has the model.
                model = SentenceTransformer(name, revision=revision, local_files_only=True)
            except (OSError, ValueError):
                model = SentenceTransformer(name, revision=revision)
        except Exception as error:
            cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
            raise UserError(
                f"embeddings.model: cannot load `{name}`: {cause} Name a sentence-transformers "
                "model on the Hugging Face Hub, or a folder that holds one."
            ) from None
    if model.device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return model.bfloat16()
    return model


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Hold back the libraries' progress bars, load reports and warnings."""
    from transformers.utils import logging as library

    bars, muted = library.is_progress_bar_enabled(), logging.root.manager.disable
    with warnings.catch_warnings(action="ignore"):
        library.disable_progress_bar()
        logging.disable(logging.WARNING)
        try:
            yield
        finally:
            logging.disable(muted)
            if bars:
                library.enable_progress_bar()
