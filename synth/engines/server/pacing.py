"""When the next request may go: the recipe's rate limits, and what 429s have taught."""

import asyncio
from time import monotonic

# A stray 429 delays only its own request. Once this share of recent replies are 429s, a real
# limit has been hit and all requests slow down.
_REAL_LIMIT = 0.3
_MEMORY = 0.05
_LEAST_GAP, _WIDEST_GAP = 0.004, 0.25
_RECOVERY = 0.99
_LONGEST_PAUSE = 8.0
# Timers fire late. Lost time up to this much is made up, or high rates could not be reached.
_SLACK = 0.005


class Pacer:
    def __init__(self, requests_per_minute: float | None, tokens_per_minute: float | None) -> None:
        self._per_request = 60 / requests_per_minute if requests_per_minute else 0.0
        self._per_token = 60 / tokens_per_minute if tokens_per_minute else 0.0
        self._next_request = self._next_token = 0.0
        self._queue = asyncio.Lock()
        self._gap = self._pause = self._refused_share = self._slowed_at = 0.0

    async def wait(self, tokens: int) -> None:
        """Wait for the turn of a request that may use so many tokens."""
        async with self._queue:
            # Short sleeps, because a refund can bring the turn forward.
            while (delay := max(self._next_request, self._next_token) - monotonic()) > 0:
                await asyncio.sleep(min(delay, 0.05))
            floor = monotonic() - _SLACK
            self._next_request = max(self._next_request, floor) + max(self._per_request, self._gap)
            self._next_token = max(self._next_token, floor) + tokens * self._per_token

    def refund(self, tokens: int) -> None:
        """Give back what a request was allowed and did not use."""
        self._next_token -= tokens * self._per_token

    def accepted(self) -> None:
        self._refused_share *= 1 - _MEMORY
        self._gap = self._gap * _RECOVERY if self._gap > _LEAST_GAP / 2 else 0.0
        self._pause = 0.0

    def refused(self, sent_at: float, retry_after: float | None) -> None:
        if sent_at < self._slowed_at:
            return  # It went at the old pace, so it says nothing of the new one.
        self._refused_share += _MEMORY * (1 - self._refused_share)
        if self._refused_share < _REAL_LIMIT:
            return
        self._slowed_at, self._refused_share = monotonic(), _REAL_LIMIT / 2
        self._gap = min(max(2 * self._gap, _LEAST_GAP), _WIDEST_GAP)
        self._pause = min(max(2 * self._pause, _WIDEST_GAP), _LONGEST_PAUSE)
        pause = self._pause if retry_after is None else retry_after
        self._next_request = max(self._next_request, self._slowed_at + pause)
