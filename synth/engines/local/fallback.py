"""Plain batches through `model.generate`, for architectures that paged attention does not fit."""

from threading import Event

import torch
from torch import Tensor
from transformers import GenerationConfig, LogitsProcessorList, StoppingCriteriaList

from corrigo.synth.engines.local.rows import Row
from corrigo.synth.engines.local.sampling import choose
from corrigo.synth.engines.local.scoring import ScoredRow
from corrigo.synth.engines.local.weights import Model

_MOST_ROWS = 16


class GenerateBatch:
    """`generate` runs the model and its cache. The rows choose their tokens and their ends."""

    def __init__(self, model: Model, width: int, closed: Event) -> None:
        self.context, self._closed = model.context, closed
        self._network, self._width = model.network, min(width, _MOST_ROWS)
        self._rows: list[Row | ScoredRow] = []

    def add(self, row: Row | ScoredRow) -> None:
        self._rows.append(row)

    def remove(self, row: Row | ScoredRow) -> None:
        self._rows.remove(row)

    def step(self) -> None:
        if self._rows and isinstance(self._rows[0], ScoredRow):
            self._score(self._rows[0])
        elif rows := [row for row in self._rows if isinstance(row, Row)]:
            self._write(rows[: self._width])

    def _score(self, row: ScoredRow) -> None:
        """With no pages, texts that start alike share nothing."""
        wanted = len(row.tokens) - row.settled
        tokens = torch.tensor([row.tokens], device=self._network.device)
        output = self._network(input_ids=tokens, use_cache=False, logits_to_keep=wanted)
        row.take(output.logits[0, -wanted:], len(row.tokens))

    def _write(self, rows: list[Row]) -> None:
        """Run one batch until half of its rows have ended, so that the next can refill it."""
        longest = max(len(row.tokens) for row in rows)
        tokens = [[0] * (longest - len(row.tokens)) + row.tokens for row in rows]
        mask = [[0] * (longest - len(row.tokens)) + [1] * len(row.tokens) for row in rows]

        def pick(_: Tensor, logits: Tensor) -> Tensor:
            live = [i for i, row in enumerate(rows) if not row.outcome]
            picked = torch.zeros_like(logits)
            chosen = choose(logits[live], [rows[i] for i in live])
            for i, token in zip(live, chosen, strict=True):
                rows[i].append(token)
                picked[i, token] = 1
            return picked

        def enough(tokens: Tensor, *_: object, **__: object) -> Tensor:
            done = 2 * sum(row.outcome is not None for row in rows) >= len(rows)
            return torch.full((len(rows),), done or self._closed.is_set(), device=tokens.device)

        self._network.generate(
            input_ids=torch.tensor(tokens, device=self._network.device),
            attention_mask=torch.tensor(mask, device=self._network.device),
            generation_config=GenerationConfig(
                do_sample=False, max_new_tokens=self.context - longest, pad_token_id=0
            ),
            logits_processor=LogitsProcessorList([pick]),
            stopping_criteria=StoppingCriteriaList([enough]),
        )
