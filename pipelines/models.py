"""A build's models: checked once, opened for each stage, and metered."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import asdict

from corrigo.pipelines.recipe import Recipe
from corrigo.storage.journal import Journal
from corrigo.storage.manifest import ModelRevision
from corrigo.storage.records.accounts import Usage
from corrigo.synth.engines.journaled import JournaledEngine, Tally
from corrigo.synth.engines.protocol import Engine
from corrigo.synth.engines.settings import ModelSettings


class Models:
    def __init__(self, recipe: Recipe, journal: Journal) -> None:
        roles = {"policy": recipe.policy, "teacher": recipe.teacher}
        self._settings: dict[str, ModelSettings] = {role: s for role, s in roles.items() if s}
        self._journal = journal
        self._tallies: dict[tuple[str, str], Tally] = defaultdict(Tally)
        self.identities = {role: s.identify() for role, s in self._settings.items()}

    @property
    def window(self) -> int:
        """How many subjects to work on at once so that no engine runs dry."""
        return max(256, 2 * sum(settings.concurrency for settings in self._settings.values()))

    def fingerprint(self, role: str) -> str | None:
        """For the basis of work that the policy or the teacher has a hand in."""
        return self.identities[role].fingerprint if role in self.identities else None

    @asynccontextmanager
    async def open(self, stage: str) -> AsyncIterator[dict[str, Engine]]:
        """The engines by role, behind the journal, for one stage's event loop."""
        async with AsyncExitStack() as stack:
            engines: dict[str, Engine] = {}
            for role, settings in self._settings.items():
                backend = settings.open()
                stack.push_async_callback(backend.close)
                engines[role] = JournaledEngine(
                    backend,
                    self.identities[role].fingerprint,
                    self._journal,
                    self._tallies[stage, role],
                )
            yield engines

    def generated_tokens(self) -> int:
        return sum(tally.completion_tokens for tally in list(self._tallies.values()))

    def revisions(self) -> dict[str, ModelRevision]:
        return {
            role: ModelRevision(model=self._settings[role].model, **asdict(identity))
            for role, identity in self.identities.items()
        }

    def usage(self, build: str) -> Iterator[Usage]:
        for (stage, role), tally in self._tallies.items():
            if not tally.calls and not tally.reused_calls:
                continue
            settings, cost = self._settings[role], None
            if price := settings.price:
                cost = (
                    tally.prompt_tokens * price.prompt + tally.completion_tokens * price.completion
                )
                cost /= 1e6
            yield Usage(build=build, stage=stage, model=settings.model, cost=cost, **asdict(tally))
