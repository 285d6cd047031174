"""Pairs as tokens, for DPO. Unlike text, tokens can stop after one step without ending the turn."""

from itertools import takewhile

import pyarrow as pa

from corrigo.train.examples import Example, LeftOut
from corrigo.train.exports.formats.format import ORIGIN, Format, Kept, Row, origin
from corrigo.train.exports.target import Target
from corrigo.train.masks import IGNORED

_PARTS = ("prompt_ids", "chosen_ids", "rejected_ids")


def _tokenized(row: Row, target: Target) -> Kept | LeftOut:
    sides = []
    for example in Example.sides_of(row):
        laid = example.fault() or target.layout.lay(example)
        if isinstance(laid, LeftOut):
            return laid
        sides.append(laid)
    shorter, longer = sorted(side.prompt for side in sides)
    if not longer.startswith(shorter):  # All from where they part would get a loss.
        return LeftOut("only one side thinks, and the chat template asks for that in other words")
    chosen, rejected = map(target.masker.mask, sides)
    places = zip(chosen.input_ids, rejected.input_ids, chosen.labels, rejected.labels, strict=False)
    shared = len([*takewhile(lambda at: at[0] == at[1] and at[2] == at[3] == IGNORED, places)])
    parts = chosen.input_ids[:shared], chosen.input_ids[shared:], rejected.input_ids[shared:]
    return Kept({**dict(zip(_PARTS, parts, strict=True)), **origin(row)})


TOKENIZED_PAIRS = Format(
    view="preferences",
    schema=pa.schema([*((name, pa.list_(pa.int32())) for name in _PARTS), *ORIGIN]),
    convert=_tokenized,
    length=lambda row, _: len(row["prompt_ids"]) + max(len(row[name]) for name in _PARTS[1:]),
    templated=True,
)
