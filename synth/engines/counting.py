"""Count what one piece of work asks of an engine, whether or not the journal already had it."""

from dataclasses import dataclass

from corrigo.synth.engines.protocol import Completion, Engine, Request, Scores


@dataclass
class Counted:
    engine: Engine
    prompt_tokens: int = 0
    completion_tokens: int = 0

    @property
    def model(self) -> str:
        return self.engine.model

    async def complete(self, request: Request) -> Completion:
        completion = await self.engine.complete(request)
        self.prompt_tokens += completion.prompt_tokens
        self.completion_tokens += completion.completion_tokens
        return completion

    async def score(self, request: Request, text: str) -> Scores:
        scores = await self.engine.score(request, text)
        self.prompt_tokens += scores.prompt_tokens
        return scores
