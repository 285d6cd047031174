"""Hold text in memory by its size, since a row may be a line or a book."""

from collections.abc import Iterable, Iterator

import pyarrow as pa


def runs(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.Table]:
    """The batches, gathered into tables of about so many bytes."""
    gathered, held = [], 0
    for batch in batches:
        gathered.append(batch)
        held += batch.nbytes
        if held >= size:
            yield pa.Table.from_batches(gathered)
            gathered, held = [], 0
    if gathered:
        yield pa.Table.from_batches(gathered)
