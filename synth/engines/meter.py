"""Count what one model does in one stage."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass

from corrigo.synth.engines.budget import Allowance
from corrigo.synth.engines.protocol import Completion, Request
from corrigo.synth.engines.settings import Price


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

    def reused(self, generated_tokens: int) -> None:
        self.tally.reused_calls += 1
        self.tally.reused_tokens += generated_tokens
