"""Budgets: caps on what one build may spend, and the meters that count against them."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from math import inf

from pydantic import Field

from corrigo.storage.settings import Settings
from corrigo.synth.engines.protocol import BudgetSpent, Completion, Request
from corrigo.synth.engines.settings import Price


class Budget(Settings):
    """At a cap the build commits what it has, and the next one goes on from there."""

    tokens: int | None = Field(None, ge=0)
    """Prompt and generated tokens, over all models. What the journal holds is free."""
    cost: float | None = Field(None, ge=0)
    """Money, at each model's `price`."""


class Allowance:
    """What is left of a budget. A call holds the most that it could use until it ends."""

    def __init__(self, budget: Budget, part: Budget | None = None) -> None:
        """With `part`, only so much of the budget is this process's to spend."""
        self._budget, part = budget, part or budget
        self._tokens = inf if part.tokens is None else part.tokens
        self._cost = inf if part.cost is None else part.cost
        self._calls = self._longest = 0
        self._prompt_excess = 0
        """The most by which a prompt has turned out longer than its estimate."""
        self._spent: str | None = None
        self.join_loop()

    def join_loop(self) -> None:
        """Call this in each new event loop."""
        self._queue, self._ended = asyncio.Lock(), asyncio.Event()

    def charge(self, price: Price, prompt: int, completion: int) -> None:
        self.deduct(prompt + completion, price.of(prompt, completion))

    def deduct(self, tokens: int, cost: float) -> None:
        self._tokens -= tokens
        self._cost -= cost

    def left(self) -> Budget:
        return Budget(
            tokens=None if self._tokens == inf else max(int(self._tokens), 0),
            cost=None if self._cost == inf else max(self._cost, 0),
        )

    def learn(self, request: Request, prompt: int, completion: int) -> None:
        """Note what a request really used."""
        self._longest = max(self._longest, completion)
        self._prompt_excess = max(self._prompt_excess, prompt - request.rough_prompt_tokens())

    @asynccontextmanager
    async def hold(self, request: Request, price: Price) -> AsyncIterator[Request]:
        """Wait for room, and give the request, with a lower length limit if it is one of the last.

        Near the cap calls go one at a time, as what each leaves unused makes room for the next.
        """
        limit = request.sampling.max_tokens
        async with self._queue:
            while True:
                prompt = request.rough_prompt_tokens() + self._prompt_excess
                room, cap = self._room(price, prompt)
                if self._spent or room >= limit or not self._calls:
                    break
                self._ended.clear()
                await self._ended.wait()
            # A call that is cut short is wasted, so none is made that could well be.
            if not self._spent and room < min(limit, max(self._longest, 1)):
                self._spent = f"the budget of {cap} is spent. Build again to go on."
            if self._spent:
                raise BudgetSpent(self._spent)
            limit = int(min(limit, room))
            self.charge(price, prompt, limit)
            self._calls += 1
        try:
            yield replace(request, sampling=replace(request.sampling, max_tokens=limit))
        finally:
            self.charge(price, -prompt, -limit)
            self._calls -= 1
            self._ended.set()

    def _room(self, price: Price, prompt: int) -> tuple[float, str]:
        """How many tokens may be generated after such a prompt, and the cap that says so."""
        money = self._cost - price.of(prompt, 0)
        by_cost = money / price.of(0, 1) if price.completion else inf if money >= 0 else 0
        if by_cost < self._tokens - prompt:
            return by_cost, f"{self._budget.cost:g} (`budget.cost`)"
        return self._tokens - prompt, f"{self._budget.tokens or 0:,} tokens (`budget.tokens`)"


@dataclass
class Tally:
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    reused_calls: int = 0
    reused_tokens: int = 0


class Meter:
    def __init__(
        self,
        price: Price | None = None,
        allowance: Allowance | None = None,
        report: Callable[[int, int, int], None] | None = None,
    ) -> None:
        """`report` is told the calls, prompt tokens and generated tokens as they are paid for."""
        self.tally = Tally()
        self.needed: dict[str, tuple[int, int]] | None = None
        """If set, it gets each distinct request's prompt and generated tokens, paid or not."""
        self._price, self._allowance, self._report = price or Price(), allowance, report

    def admit(self, request: Request) -> AbstractAsyncContextManager[Request]:
        """The request as the budget lets it go. Raises `BudgetSpent` if it may not."""
        if self._allowance is None:
            return nullcontext(request)
        return self._allowance.hold(request, self._price)

    def completed(self, request: Request, completion: Completion) -> None:
        self.paid(completion.prompt_tokens, completion.completion_tokens, calls=1)
        if self._allowance:
            self._allowance.learn(request, completion.prompt_tokens, completion.completion_tokens)

    def paid(self, prompt: int, completion: int, calls: int = 0) -> None:
        self.tally.calls += calls
        self.tally.prompt_tokens += prompt
        self.tally.completion_tokens += completion
        if self._allowance:
            self._allowance.charge(self._price, prompt, completion)
        if self._report and (calls or prompt or completion):
            self._report(calls, prompt, completion)

    def answered(self, request: Request, completion: Completion) -> None:
        if self.needed is not None:
            self.needed[request.identity()] = completion.prompt_tokens, completion.completion_tokens

    def reused(self, generated_tokens: int) -> None:
        self.tally.reused_calls += 1
        self.tally.reused_tokens += generated_tokens
