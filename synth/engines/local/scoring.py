"""A text to be scored, as tokens. It goes through the same batch and cache as a reply."""

from torch import Tensor

from corrigo.storage.errors import UserError
from corrigo.synth.engines.chat_template import tokens_to_score
from corrigo.synth.engines.local.vocabulary import Vocabulary
from corrigo.synth.engines.protocol import Request, RequestFailed, Scores

# Lines of logits that are held in float32 at a time.
_CHUNK = 256


class ScoredRow:
    def __init__(self, request: Request, text: str, vocabulary: Vocabulary, context: int) -> None:
        whole, given = tokens_to_score(vocabulary.tokenizer, request, text)
        if len(whole) > context:
            raise RequestFailed(
                f"The text to score has {len(whole)} tokens with its prompt; the model's context "
                f"and `cache_gb` leave room for {context}."
            )
        # Nothing is asked about what follows the last token, so that one is not read.
        self.tokens, self._next = whole[:-1], whole[1:]
        self.settled = given - 1
        """How many tokens, from the first, need no logits."""
        self._logprobs: list[float] = []
        self._read = self.written = 0
        self.outcome = None if self.settled < len(self.tokens) else Scores((), 0)

    def take(self, logits: Tensor, read: int) -> None:
        """Note that `read` more tokens were computed. `logits` are those of the unsettled ones."""
        self._read += read
        for start in range(0, len(logits), _CHUNK):
            lines = logits[start : start + _CHUNK].float().log_softmax(dim=1)
            found = lines[range(len(lines)), self._next[self.settled : self.settled + len(lines)]]
            if found.isnan().any():
                raise UserError("The model's output is not a number. Set `dtype: float32`.")
            self._logprobs += found.tolist()
            self.settled += len(lines)
        if self.settled == len(self.tokens):
            self.outcome = Scores(tuple(self._logprobs), self._read)
