"""`notes`: the accepted notes, for putting into the prompts of a model that is not trained."""

from corrigo.train.exports.formats.format import Format, Kept

NOTES = Format(
    view="bank",
    schema=None,
    convert=lambda row, _: Kept(row),
    length=None,
    suffix=".jsonl",
)
