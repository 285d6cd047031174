"""What happens on the model's thread: requests become rows, and rows advance by one step."""

from threading import Event

import torch

from corrigo.storage.errors import UserError
from corrigo.synth.engines.local.batch import ContinuousBatch
from corrigo.synth.engines.local.checkpoint import Checkpoint
from corrigo.synth.engines.local.fallback import GenerateBatch
from corrigo.synth.engines.local.machine import CORES, free_memory
from corrigo.synth.engines.local.rows import Row
from corrigo.synth.engines.local.scoring import ScoredRow
from corrigo.synth.engines.local.settings import TransformersSettings
from corrigo.synth.engines.local.weights import load_model
from corrigo.synth.engines.protocol import Completion, Request, RequestFailed, Scores


class Runner:
    def __init__(
        self, checkpoint: Checkpoint, settings: TransformersSettings, closed: Event
    ) -> None:
        self._name = checkpoint.name
        self._model = model = load_model(checkpoint, settings.device, settings.dtype)
        self._rows: dict[int, Row | ScoredRow] = {}
        self._batch: ContinuousBatch | GenerateBatch
        if model.page_bytes is None:
            self._batch = GenerateBatch(model, settings.concurrency, closed)
            return
        gigabytes = settings.cache_gb
        budget = gigabytes * 2**30 if gigabytes else 0.4 * free_memory(model.network.device)
        if budget < model.page_bytes:
            raise UserError(
                f"The attention cache of `{self._name}` needs at least "
                f"{model.page_bytes / 2**30:.2g} GB. Raise `cache_gb`, or free some memory."
            )
        self._batch = ContinuousBatch(model, settings.concurrency, int(budget // model.page_bytes))

    def unfinished_tokens(self) -> int:
        return sum(row.written for row in self._rows.values())

    def step(
        self, arrived: dict[int, tuple[Request, str | None]], withdrawn: set[int]
    ) -> dict[int, Completion | Scores | RequestFailed]:
        """Take in what has changed, run the model once, and return what has ended, by ticket.

        A request that arrives with a text asks for that text's scores.
        """
        ended: dict[int, Completion | Scores | RequestFailed] = {}
        for ticket in withdrawn & self._rows.keys():
            self._batch.remove(self._rows.pop(ticket))
        model = self._model.vocabulary, self._batch.context
        for ticket, (request, text) in arrived.items():
            try:
                row = Row(request, *model) if text is None else ScoredRow(request, text, *model)
            except RequestFailed as failure:
                ended[ticket] = failure
                continue
            if row.outcome:
                ended[ticket] = row.outcome
            else:
                self._rows[ticket] = row
                self._batch.add(row)
        try:
            with torch.inference_mode(), CORES.fair_share():
                self._batch.step()
        except torch.OutOfMemoryError:
            raise UserError(
                f"`{self._name}` ran out of memory. Lower `cache_gb` or `concurrency`."
            ) from None
        for ticket, row in list(self._rows.items()):
            if row.outcome:
                ended[ticket] = row.outcome
                self._batch.remove(self._rows.pop(ticket))
        return ended
