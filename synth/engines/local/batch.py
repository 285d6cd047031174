"""Continuous batching: every step takes in waiting rows as others finish."""

from dataclasses import dataclass

from corrigo.synth.engines.local.attention import PagedCache, Span, forward
from corrigo.synth.engines.local.pages import PAGE, Page, Pages, pages_for
from corrigo.synth.engines.local.rows import Row
from corrigo.synth.engines.local.sampling import choose
from corrigo.synth.engines.local.scoring import ScoredRow
from corrigo.synth.engines.local.weights import Model

# Prompt tokens to a step. A CPU gains nothing from more, and Ctrl-C has to wait for the step.
_PROMPT_TOKENS = {"cpu": 256, "cuda": 4096}
# A row waits a step for another's prompt if it then has this many tokens fewer to compute.
_WORTH_WAITING = 8


@dataclass(eq=False, slots=True)
class _Seat:
    row: Row | ScoredRow
    pages: list[Page]
    cached: int
    """How many of the row's tokens are in the cache."""

    @property
    def behind(self) -> int:
        return len(self.row.tokens) - self.cached


class ContinuousBatch:
    def __init__(self, model: Model, width: int, pages: int) -> None:
        pages = min(pages, width * pages_for(model.context))
        self.context = min(model.context, pages * PAGE)
        self._network, self._width = model.network, width
        self._pages, self._cache = Pages(pages), PagedCache(pages, model.windows)
        self._waiting: list[Row | ScoredRow] = []
        self._seats: dict[Row | ScoredRow, _Seat] = {}

    def add(self, row: Row | ScoredRow) -> None:
        self._waiting.append(row)

    def remove(self, row: Row | ScoredRow) -> None:
        if row in self._seats:
            self._pages.release(self._seats.pop(row).pages)
        else:
            self._waiting.remove(row)

    def step(self) -> None:
        self._make_room()
        allowance = _PROMPT_TOKENS[self._network.device.type]
        copies = self._admit(allowance)
        seats = list(self._seats.values())
        if not seats:
            return
        spans = []
        for seat in seats:
            tokens = seat.row.tokens[seat.cached :][: max(1, allowance)]
            allowance -= len(tokens) - 1
            scored = max(0, seat.cached + len(tokens) - seat.row.settled)
            pages = [page.index for page in seat.pages]
            spans.append(Span(tokens, seat.cached, pages, scored))
        logits = forward(self._network, self._cache, spans, copies)
        writing: dict[int, Row] = {}
        end = 0
        for seat, span in zip(seats, spans, strict=True):
            start, end = end, end + span.scored
            _note_cached(seat, span.start + len(span.tokens))
            if isinstance(seat.row, ScoredRow):
                seat.row.take(logits[start:end], len(span.tokens))
            elif span.scored:
                writing[start] = seat.row
        if rows := list(writing.values()):
            chosen = choose(logits[list(writing)] if len(rows) < end else logits, rows)
            for row, token in zip(rows, chosen, strict=True):
                row.append(token)

    def _make_room(self) -> None:
        """Give each row a page for its next token. If none is free, the newest row waits again."""
        for seat in list(self._seats.values()):
            while seat.row in self._seats and len(seat.pages) * PAGE < len(seat.row.tokens):
                if self._pages.free:
                    self._pages.extend(seat.pages)
                else:
                    newest = next(reversed(self._seats))
                    self.remove(newest)
                    self._waiting.insert(0, newest)

    def _admit(self, allowance: int) -> list[tuple[int, int]]:
        """Seat waiting rows in order. Returns the partly shared pages to copy, from and to."""
        copies = []
        reading = [seat for seat in self._seats.values() if seat.behind > 1]
        allowance -= sum(seat.behind for seat in reading)
        for row in self._waiting[: self._width - len(self._seats)]:
            # Logits are not cached, so the tokens that need them are always computed.
            match = self._pages.match(row.tokens[: row.settled])
            worth = match.length + _WORTH_WAITING
            if worth <= row.settled and any(
                row.tokens[:worth] == seat.row.tokens[:worth] for seat in reading
            ):
                continue
            seat = _Seat(row, match.whole, match.length)
            needed = pages_for(len(row.tokens)) - sum(page.users > 0 for page in match.whole)
            # A spare page for each seated row keeps a newcomer from being sent back at once.
            if needed + len(self._seats) > self._pages.free or (seat.behind > 1 >= allowance):
                break
            self._pages.share(seat.pages)
            while len(seat.pages) * PAGE < len(row.tokens):
                self._pages.extend(seat.pages)
            if match.partial:
                copies.append((match.partial.index, seat.pages[match.length // PAGE].index))
            if seat.behind > 1:
                reading.append(seat)
                allowance -= seat.behind
            self._waiting.remove(row)
            self._seats[row] = seat
        return copies


def _note_cached(seat: _Seat, end: int) -> None:
    for index in range(seat.cached // PAGE, pages_for(end)):
        seat.pages[index].tokens = seat.row.tokens[index * PAGE : min(end, (index + 1) * PAGE)]
    seat.cached = end
