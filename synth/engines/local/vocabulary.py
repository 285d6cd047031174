"""A model's tokens as text: which of them end a turn, and which may follow a given start."""

import re
from bisect import bisect_left
from functools import cached_property
from itertools import takewhile
from typing import Any

from corrigo.storage.records.segments import Role

_RAW_BYTE = re.compile(r"<0x[0-9A-F]{2}>")


class Vocabulary:
    def __init__(self, tokenizer: Any, declared_ends: set[int]) -> None:
        self.tokenizer = tokenizer
        self._special = {i for i, token in tokenizer.added_tokens_decoder.items() if token.special}
        ends = {*declared_ends, tokenizer.eos_token_id, self._end_of_turn()}
        self.ends: frozenset[int] = frozenset(end for end in ends if end is not None)

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def decode(self, tokens: list[int]) -> str:
        return str(self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def piece(self, token: int) -> str:
        """A token as the vocabulary spells it. Pieces join as their text does."""
        return str(self.tokenizer.convert_ids_to_tokens(token))

    def continuing(self, start: str, *, in_parts: bool) -> list[int]:
        """The tokens whose piece begins with `start`, and `in_parts`, those that begin `start`."""
        following = self._sorted_pieces[bisect_left(self._sorted_pieces, start) :]
        pieces = list(takewhile(lambda piece: piece.startswith(start), following))
        if in_parts:
            pieces += [start[:n] for n in range(1, len(start)) if start[:n] in self._ids]
        return [self._ids[piece] for piece in pieces]

    @cached_property
    def for_grammars(self) -> Any:
        """The vocabulary as llguidance needs it, or None if it cannot read this tokenizer."""
        from llguidance.hf import from_tokenizer

        try:
            return from_tokenizer(self.tokenizer, eos_token=sorted(self.ends))
        except ValueError:
            return None

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {
            piece: token
            for piece, token in self.tokenizer.get_vocab().items()
            if token not in self._special and not _RAW_BYTE.fullmatch(piece)
        }

    @cached_property
    def _sorted_pieces(self) -> list[str]:
        return sorted(self._ids)

    def _end_of_turn(self) -> int | None:
        """The token with which the template closes a reply. A base model's EOS may be another."""
        from jinja2 import TemplateError

        turns = [{"role": str(role), "content": "42"} for role in (Role.USER, Role.ASSISTANT)]
        try:
            text = self.tokenizer.apply_chat_template(turns, tokenize=False)
        except TemplateError:
            return None
        closing = self.encode(text.rpartition("42")[2].lstrip())
        return closing[0] if closing and closing[0] in self._special else None
