"""`trl-sft`: the one format that can express every mask."""

import pyarrow as pa

from corrigo.train.examples import Example, LeftOut
from corrigo.train.exports.formats.format import ORIGIN, Format, Kept, Row, origin
from corrigo.train.exports.target import Target


def _tokenized(row: Row, target: Target) -> Kept | LeftOut:
    example = Example.from_row(row)
    laid = example.fault() or target.layout.lay(example)
    if isinstance(laid, LeftOut):
        return laid
    tokens = target.masker.mask(laid)
    return Kept({"input_ids": tokens.input_ids, "labels": tokens.labels, **origin(row)})


_IDS = pa.list_(pa.int32())
TRL_SFT = Format(
    view="sft",
    schema=pa.schema([("input_ids", _IDS), ("labels", _IDS), *ORIGIN]),
    convert=_tokenized,
    length=lambda row, _: len(row["input_ids"]),
    templated=True,
)
