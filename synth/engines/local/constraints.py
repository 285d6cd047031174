"""Limits on a row's next token: to mend the end of a prefix, or to keep to a JSON schema."""

import json
from typing import Any, Protocol

import numpy as np
import torch

from corrigo.synth.engines.local.vocabulary import Vocabulary
from corrigo.synth.engines.protocol import RequestFailed

# Left free to choose its own spacing, a small model can write blank lines without end.
_SPACING = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class Constraint(Protocol):
    def allowed(self) -> torch.Tensor:
        """The ids that may come next."""
        ...

    def take(self, token: int) -> bool:
        """Note the token that came. False once the constraint has nothing more to say."""
        ...


class Healing:
    """Have the model write a prefix's last token again, as the start of any token it likes.

    "There are " ends in a lone space, after which a model has hardly seen a word: it knows
    " apples" as one token. Whitespace may also be written in parts, because many tokenizers
    spell a blank line with one token at the end of a text and with two before a word.
    """

    def __init__(self, vocabulary: Vocabulary, token: int) -> None:
        self._vocabulary = vocabulary
        self._owed = vocabulary.piece(token)
        self._blank = not vocabulary.decode([token]).strip()

    def allowed(self) -> torch.Tensor:
        tokens = self._vocabulary.continuing(self._owed, in_parts=self._blank)
        return torch.tensor(tokens, dtype=torch.long)

    def take(self, token: int) -> bool:
        self._owed = self._owed[len(self._vocabulary.piece(token)) :]
        return bool(self._owed)


class Grammar:
    def __init__(self, matcher: Any) -> None:
        self._matcher = matcher

    def allowed(self) -> torch.Tensor:
        mask = np.frombuffer(self._matcher.compute_bitmask(), dtype=np.uint8)
        return torch.from_numpy(np.flatnonzero(np.unpackbits(mask, bitorder="little")))

    def take(self, token: int) -> bool:
        return bool(self._matcher.consume_token(token))


def schema_grammar(vocabulary: Vocabulary, schema: dict[str, Any], prefix: str) -> Grammar | None:
    """None where llguidance cannot enforce the schema: the caller validates in any case."""
    from llguidance import LLMatcher

    if (tokenizer := vocabulary.for_grammars) is None:
        return None
    # Many models end an object and its line in one token. Denied it, they never close the string.
    grammar = f'start: reply "\\n"?\nreply: %json {json.dumps({"x-guidance": _SPACING, **schema})}'
    matcher = LLMatcher(tokenizer, grammar, log_level=0)
    if matcher.is_error():
        return None
    if prefix and not matcher.consume_tokens(tokenizer.tokenize_str(prefix)):
        raise RequestFailed(f"No reply that fits the schema begins with {prefix!r}.")
    return Grammar(matcher)
