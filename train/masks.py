"""Tokens and loss masks that fall exactly on the borders between segments.

The prompt is tokenized alone, as it was for sampling. What follows is tokenized as one text, so
that its tokens are the usual ones, and only a token that lies across a border is split there.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import orjson
from tokenizers import Tokenizer

from corrigo.storage.errors import UserError
from corrigo.train.chat_layout import ChatLayout, Laid
from corrigo.train.examples import text_of

IGNORED = -100
"""The label of a token that gets no loss."""


@dataclass(frozen=True, slots=True)
class Tokens:
    input_ids: list[int]
    labels: list[int]


class Masker:
    def __init__(self, layout: ChatLayout) -> None:
        backend = getattr(layout.tokenizer, "backend_tokenizer", None)
        if backend is None:
            raise UserError(
                f"The tokenizer {layout.tokenizer.name_or_path} cannot tell where its tokens lie "
                "in the text. Name one that has a tokenizer.json with --tokenizer."
            )
        self.layout = layout
        self._opening = _copy(backend, continuing=False)
        self._continuing = _copy(backend, continuing=True)

    def prompt_ids(self, prompt: str) -> list[int]:
        """The template has put in any BOS that the model wants."""
        return list(self._opening.encode(prompt).ids)

    def mask(self, laid: Laid) -> Tokens:
        input_ids = self.prompt_ids(laid.prompt)
        labels = [IGNORED] * len(input_ids)
        text = text_of(laid.runs)
        ends = list(accumulate(len(run.text) for run in laid.runs))
        cuts = sorted({*ends, *laid.cuts})
        for end, ids in zip(cuts, self._pieces(text, cuts), strict=True):
            input_ids += ids
            labels += ids if laid.runs[bisect_left(ends, end)].train else [IGNORED] * len(ids)
        return Tokens(input_ids, labels)

    def _pieces(self, text: str, cuts: Sequence[int]) -> Iterator[list[int]]:
        """The tokens of the text from each cut to the next, starting at 0."""
        # Line breaks at the very end can merge into a token that never stands before a word.
        encoding = self._continuing.encode(text + "A" if text.endswith("\n") else text)
        ids = encoding.ids
        if len(cuts) == 1 and not text.endswith("\n"):
            yield ids
            return
        offsets = encoding.offsets
        for start, end in pairwise([0, *cuts]):
            first = bisect_left(offsets, start, key=lambda span: span[0])
            last = bisect_left(offsets, end + 1, key=lambda span: span[1])
            # A character can be several tokens, and a token parts of two characters.
            while 0 < first < last and offsets[first][0] < offsets[first - 1][1]:
                first += 1
            while first < last < len(ids) and offsets[last][0] < offsets[last - 1][1]:
                last -= 1
            if first >= last:
                yield self._ids(text[start:end])
            else:
                head, tail = text[start : offsets[first][0]], text[offsets[last - 1][1] : end]
                yield self._ids(head) + ids[first:last] + self._ids(tail)

    def _ids(self, text: str) -> list[int]:
        return list(self._continuing.encode(text).ids) if text else []


def _copy(backend: Tokenizer, *, continuing: bool) -> Tokenizer:
    """One that adds and cuts no token. Text that continues other text gets no leading space."""
    config = orjson.loads(backend.to_str())
    config.update(post_processor=None, truncation=None, padding=None)
    if continuing:
        _drop_leading_space(config["normalizer"] or {})
        _drop_leading_space(config["pre_tokenizer"] or {})
    return Tokenizer.from_buffer(orjson.dumps(config))


def _drop_leading_space(step: dict[str, Any]) -> None:
    match step:
        case {"type": "Metaspace"}:
            step["prepend_scheme"] = "never"
        case {"type": "ByteLevel"}:
            step["add_prefix_space"] = False
        case {"type": "Prepend"}:
            step.update(type="Sequence", normalizers=[])
        case {"type": "Sequence"}:
            for inner in step.get("normalizers") or step.get("pretokenizers") or ():
                _drop_leading_space(inner)
