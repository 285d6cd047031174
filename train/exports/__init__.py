"""Hand a version of a corpus to a trainer."""

import dataclasses
import json
import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from corrigo.storage.errors import UserError
from corrigo.storage.history.manifest import Manifest
from corrigo.storage.stores.store import Store
from corrigo.train.exports.conversion import Conversion, converting
from corrigo.train.exports.destination import SIDE_FILE, destination
from corrigo.train.exports.files import batches, json_columns, write_split
from corrigo.train.exports.formats import FORMATS
from corrigo.train.exports.formats.format import Row, Written
from corrigo.train.exports.options import SPLITS, Options

if TYPE_CHECKING:
    import datasets

__all__ = ["FORMATS", "Exported", "Options", "dataset", "export"]


@dataclass(frozen=True)
class Exported:
    folder: Path
    files: list[Written]
    companions: list[str]
    notes: list[str]


def export(
    store: Store,
    manifest: Manifest,
    format: str,
    out: str | os.PathLike[str],
    options: Options,
    watch: Callable[[Iterator[Row]], Iterator[Row]] = iter,
) -> Exported:
    """Write one file, or a folder with a file for each split. Rows pass through `watch`."""
    place = destination(out, store)
    if place.is_file and options.shard_rows:
        raise UserError(f"--shard-rows makes several files, so --out must be a folder, not {out}.")
    if place.is_file and format in FORMATS and not FORMATS[format].suffix:
        raise UserError(f"`{format}` writes folders, so --out must be a folder, not {out}.")
    splits = [options.split] if options.split else SPLITS[: 1 if place.is_file else None]
    with converting(store, manifest, format, options) as conversion, place.staged() as folder:
        files = []
        for split in splits:
            name = place.path.name if place.is_file else split + conversion.format.suffix
            rows = watch(conversion.rows(split))
            files += write_split(rows, conversion.schema, folder / name, split, options.shard_rows)
        if not files:
            raise conversion.nothing_to_export()
        companions = conversion.format.companions(manifest, files)
        texts = {place.name_for(name): text for name, text in companions.items()}
        record = _record(manifest, format, options, conversion, files, list(texts))
        texts[place.name_for(SIDE_FILE)] = json.dumps(record, indent=2) + "\n"
        for name, text in texts.items():
            (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    where = place.path.parent if place.is_file else place.path
    return Exported(where, files, list(texts), conversion.notes())


def dataset(store: Store, manifest: Manifest, format: str, **options: Any) -> "datasets.Dataset":
    """The rows that `export` would write to one file, in memory. Notes are logged as warnings."""
    import datasets

    chosen = Options(**options)
    if chosen.shard_rows:
        raise UserError("`shard_rows` is for files. Use the dataset's own `shard` method.")
    with converting(store, manifest, format, chosen) as conversion:
        rows = conversion.rows(chosen.split or "train")
        table = pa.Table.from_batches(batches(rows, conversion.schema), conversion.schema)
    if not table.num_rows:
        raise conversion.nothing_to_export()
    for note in conversion.notes():
        logging.getLogger("corrigo").warning(note)
    for name in json_columns(table.schema):  # `datasets` then gives objects, not their text.
        table = table.set_column(table.column_names.index(name), name, table[name].cast(pa.json_()))
    return datasets.Dataset(table)


def _record(
    manifest: Manifest,
    format: str,
    options: Options,
    conversion: Conversion,
    files: list[Written],
    companions: list[str],
) -> dict[str, Any]:
    """The side file. It holds no time, so that it too is the same from run to run."""
    target = conversion.target
    tokenizer = {"name": target.name, "revision": target.revision}
    return {
        "version": manifest.name,
        "build": manifest.build,
        "format": format,
        "exported_with": f"corrigo {version('corrigo')}",
        "options": dataclasses.asdict(options),
        "task": target.task.model_dump(mode="json"),
        "tokenizer": tokenizer if conversion.counts_tokens else None,
        "files": [dataclasses.asdict(file) for file in files],
        "companions": companions,
        "changed": [{"change": c, "rows": count} for c, count in conversion.changed.items()],
        "left_out": [
            {"reason": reason, "rows": count, "first_ids": conversion.left_out_ids[reason]}
            for reason, count in conversion.left_out.items()
        ],
    }
