"""Write rows as Parquet, JSON Lines, CSV or folders, holding few of them at a time."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice, product
from pathlib import Path

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from corrigo.storage import folders
from corrigo.storage.batches import runs
from corrigo.storage.sql.results import write_csv
from corrigo.train.exports.formats.format import JSON_TEXT, Row, Written

SUFFIXES = (".parquet", ".jsonl", ".csv")
_BATCH_ROWS = 128
_ROW_GROUP_BYTES = 32 << 20
# JSON allows these raw, but readers that use `str.splitlines` would break a row at them.
_LINE_BREAKS = [(char.encode(), rb"\u%04x" % ord(char)) for char in "\x85\u2028\u2029"]


def write_split(
    rows: Iterator[Row], schema: pa.Schema, path: Path, split: str, shard_rows: int | None
) -> list[Written]:
    """Write `path`, or shards named after it. No file is written without rows."""
    if not path.suffix:
        return _write_folders(rows, path, split)
    parts: list[tuple[Path, int]] = []
    for first in rows:
        part = path.with_name(f"{len(parts)}.part")
        shard = chain([first], islice(rows, None if shard_rows is None else shard_rows - 1))
        parts.append((part, _write(shard, schema, part, path.suffix.lower())))
    written = []
    for number, (part, count) in enumerate(parts):
        stem = f"{path.stem}-{number:05}-of-{len(parts):05}" if shard_rows else path.stem
        with part.rename(path.with_stem(stem)).open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        written.append(Written(stem + path.suffix, split, count, sha256))
    return written


def json_columns(schema: pa.Schema) -> list[str]:
    return [field.name for field in schema if field.metadata == JSON_TEXT]


def batches(rows: Iterator[Row], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    free = json_columns(schema)
    while batch := list(islice(rows, _BATCH_ROWS)):
        for row, name in product(batch, free):
            row[name] = orjson.dumps(row[name]).decode() if name in row else None
        yield pa.RecordBatch.from_pylist(batch, schema)


def _write_folders(rows: Iterator[Row], path: Path, split: str) -> list[Written]:
    count, total = 0, hashlib.sha256()
    for row in rows:
        folders.save(folders.from_json(orjson.loads(row["files"])), path / row["name"])
        total.update(_json_line(row))
        count += 1
    return [Written(path.name, split, count, total.hexdigest())] if count else []


def _write(rows: Iterable[Row], schema: pa.Schema, path: Path, suffix: str) -> int:
    count = 0

    def counted() -> Iterator[Row]:
        nonlocal count
        for row in rows:
            count += 1
            yield row

    if suffix == ".jsonl":
        with path.open("wb") as binary:
            binary.writelines(map(_json_line, counted()))
    elif suffix == ".csv":
        with path.open("w", encoding="utf-8", newline="") as text:
            write_csv(batches(counted(), schema), text)
    else:
        _write_parquet(batches(counted(), schema), schema, path)
    return count


def _json_line(row: Row) -> bytes:
    line = orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)
    for raw, escaped in _LINE_BREAKS:
        line = line.replace(raw, escaped)
    return line


def _write_parquet(small: Iterable[pa.RecordBatch], schema: pa.Schema, path: Path) -> None:
    # Written without `datasets`, whose metadata can break readers older than itself.
    with pq.ParquetWriter(path, schema, compression="zstd", store_schema=False) as writer:
        for group in runs(small, _ROW_GROUP_BYTES):
            writer.write_table(group)
