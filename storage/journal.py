"""The journal: every paid-for result, written as it arrives and found again by key.

Each writer appends to a segment of its own, `journal/<name>.jsonl`, and all can read them all.
A line is `{"key": ..., "value": ..., "crc": ...}`, with the CRC-32 of the bytes before `,"crc"`.
Earlier releases wrote no `crc`. A line that is damaged, or cut short by a kill, is passed over.
"""

import json
import threading
import time
import uuid
import zlib
from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

import orjson

from corrigo.storage.stores.files import Appender
from corrigo.storage.stores.store import Store

_KEY_START = len(b'{"key":"')
_CHUNK_BYTES = 16 << 20
# An object store is sent a segment whole each time that it grows, and takes as long to give one
# line as thousands. So there segments are small, and are read and kept a block at a time.
_BLOCK_BYTES = 2 << 20
_BLOCKS_KEPT = 256


class Journal:
    """Safe to share between threads. Only the keys are held in memory."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._places: dict[bytes, tuple[tuple[str, int, int], ...]] = {}
        self._indexed: dict[str, int] = {}
        self._fresh = False
        self._appender: Appender | None = None
        self._segment = ""
        self._blocks: OrderedDict[tuple[str, int], bytes] = OrderedDict()

    def get(self, key: str) -> list[Any]:
        """Every value recorded under a key, oldest first."""
        with self._lock:
            if not self._fresh:
                self._catch_up()
            places = self._places.get(key.encode(), ())
        values = []
        for place in places:
            try:
                values.append(_decoded(self._read(*place)))
            except (ValueError, KeyError):
                continue  # A damaged line costs one call, not the build.
        return values

    def put(self, key: str, value: object) -> None:
        """Record a JSON value under a key from `ids.digest`."""
        line = _sealed(orjson.dumps({"key": key, "value": value}).removesuffix(b"}"))
        with self._lock:
            if self._appender is None:
                stamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime())
                self._segment = f"journal/{stamp}-{uuid.uuid4().hex[:8]}.jsonl"
                self._appender = self._store.appender(self._segment)
            self._appender.append(line)
            self._index(self._segment, line)
            if self._store.local is None and self._indexed[self._segment] >= _BLOCK_BYTES:
                self._appender.close()
                self._appender = None

    def close(self) -> None:
        """End this writer's segment. Further use starts a new one and sees other writers' lines."""
        with self._lock:
            if self._appender is not None:
                self._appender.close()
            self._appender, self._fresh = None, False

    def _read(self, segment: str, offset: int, length: int) -> bytes:
        if self._store.local is not None:
            return self._store.read(segment, offset, length)
        start = offset - offset % _BLOCK_BYTES
        end = offset - start + length
        with self._lock:
            block = self._blocks.pop((segment, start), b"")
            if len(block) < end:
                block = self._store.read(segment, start, max(_BLOCK_BYTES, end))
            self._blocks[segment, start] = block
            if len(self._blocks) > _BLOCKS_KEPT:
                self._blocks.popitem(last=False)
        return block[end - length : end]

    def _catch_up(self) -> None:
        for file in self._store.list("journal"):
            if file.path.endswith(".jsonl"):
                for line in self._lines(file.path, self._indexed.get(file.path, 0), file.size):
                    self._index(file.path, line)
        self._fresh = True

    def _lines(self, segment: str, start: int, end: int) -> Iterator[bytes]:
        rest = b""
        for offset in range(start, end, _CHUNK_BYTES):
            *lines, rest = (rest + self._store.read(segment, offset, _CHUNK_BYTES)).split(b"\n")
            yield from (line + b"\n" for line in lines)

    def _index(self, segment: str, line: bytes) -> None:
        offset = self._indexed.get(segment, 0)
        key = line[_KEY_START : line.find(b'"', _KEY_START)]
        self._places[key] = (*self._places.get(key, ()), (segment, offset, len(line)))
        self._indexed[segment] = offset + len(line)


def _sealed(start: bytes) -> bytes:
    return b'%b,"crc":%d}\n' % (start, zlib.crc32(start))


def _decoded(line: bytes) -> Any:
    fields = json.loads(line)
    if "crc" in fields and fields["crc"] != zlib.crc32(line.rpartition(b',"crc":')[0]):
        raise ValueError("the line does not match its checksum")
    return fields["value"]
