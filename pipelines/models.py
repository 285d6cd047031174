"""A build's models: checked once, opened while a stage uses them, and metered."""

import copy
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import asdict, replace

from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.spending import SpendingLog, log_path, uncommitted
from corrigo.storage.draft import Draft
from corrigo.storage.errors import UserError
from corrigo.storage.history.manifest import ModelRevision
from corrigo.storage.journal import Journal
from corrigo.storage.records.accounts import Usage
from corrigo.synth.engines import choice
from corrigo.synth.engines.budget import Allowance, Budget, Meter
from corrigo.synth.engines.journaled import JournaledEngine
from corrigo.synth.engines.protocol import Engine, Identity, ShowsProgress, Unreachable
from corrigo.synth.engines.settings import ModelSettings

# Models that take turns on a GPU swap a few times for each window of subjects.
_WINDOW_FOR_TURNS = 20_000
# Below this share of its places, most of a step's time goes on reading the weights.
_THIN = 0.25
_RATE_LIMITS = ("requests_per_minute", "tokens_per_minute")
_COUNTS = ("calls", "prompt_tokens", "completion_tokens", "reused_calls", "reused_tokens")


class Models:
    def __init__(
        self, recipe: Recipe, journal: Journal, draft: Draft | None = None, *, dry: bool = False
    ) -> None:
        """With a `draft`, spending is written to its corpus. If `dry`, no model will be asked."""
        roles = {"policy": recipe.policy, "teacher": recipe.teacher}
        self._settings: dict[str, ModelSettings] = {role: s for role, s in roles.items() if s}
        for role, settings in self._settings.items():
            if recipe.budget.cost is not None and settings.price is None:
                raise UserError(
                    f"`budget.cost` needs the price of a million tokens. Add `price: {{prompt: "
                    f"..., completion: ...}}` to `{role}`, or `price: {{}}` if it is free."
                )
        self._journal = journal
        self._allowance = Allowance(recipe.budget) if recipe.budget != Budget() else None
        self._budget, self._draft = recipe.budget, draft
        self._log = SpendingLog(draft.store, log_path(draft.id)) if draft else None
        self._by_workers: list[Usage] = []
        self._meters: dict[tuple[str, str], Meter] = {}
        self._watched: list[ShowsProgress] = []
        self._engines: dict[str, JournaledEngine] = {}
        self._opened, self._users = AsyncExitStack(), 0
        self.needed: dict[str, dict[str, tuple[int, int]]] = {}
        """For each role that is entered here, its meters' `needed`."""
        self.unreachable: list[str] = []
        """Why a model could not be used just now, where the build may do without it."""
        parent = draft.parent if draft else None
        known = {model.fingerprint for model in parent.models.values()} if parent else set()
        self.identities = {
            role: self._identify(settings, known, dry) for role, settings in self._settings.items()
        }

    @property
    def take_turns(self) -> bool:
        """Whether the policy and the teacher have one GPU between them."""
        models = list(self._settings.values())
        return len(models) == 2 and models[0].takes_turns_with(models[1])

    @property
    def window(self) -> int:
        """How many subjects to work on at once so that no engine runs dry."""
        window = max(256, 2 * sum(settings.concurrency for settings in self._settings.values()))
        return max(window, _WINDOW_FOR_TURNS) if self.take_turns else window

    @property
    def is_asking(self) -> bool:
        return any(engine.in_flight for engine in self._engines.values())

    def room_check(self) -> Callable[[], bool] | None:
        """A test of whether the engines are nearly idle. None if a call costs more than time."""
        is_free = all(settings.is_free for settings in self._settings.values())
        if not is_free or self._allowance or self.needed or self.take_turns:
            return None
        return lambda: all(
            engine.in_flight < _THIN * self._settings[role].concurrency
            for role, engine in self._engines.items()
        )

    def fingerprint(self, role: str) -> str | None:
        """For the basis of work that the policy or the teacher has a hand in."""
        return self.identities[role].fingerprint if role in self.identities else None

    @asynccontextmanager
    async def open(self, stage: str) -> AsyncIterator[dict[str, Engine]]:
        """The engines by role, behind the journal. Stages that overlap share them, and one loop."""
        self._users += 1
        error: BaseException | None = None
        try:
            if self._users == 1:
                await self._open_engines()
            yield {
                role: engine.counted_by(self._meter(stage, role))
                for role, engine in self._engines.items()
            }
        except BaseException as raised:
            error = raised
            raise
        finally:
            self._users -= 1
            if not self._users:
                self._engines = {}
                await self._opened.__aexit__(type(error) if error else None, error, None)

    def close(self) -> None:
        """Stop the servers that the build started, and close its accounts."""
        for settings in self._settings.values():
            choice.release(settings)
        if self._log:
            self._log.close()

    def generated_tokens(self) -> int:
        """For showing progress, so it counts the calls in flight where an engine can."""
        tallies = [meter.tally for meter in list(self._meters.values())]
        return (
            sum(spent.completion_tokens for spent in tallies)
            + sum(row.completion_tokens for row in self._by_workers)
            + sum(engine.unfinished_tokens for engine in list(self._watched))
        )

    def budget_left(self) -> Budget:
        return self._allowance.left() if self._allowance else Budget()

    def share(self, budget: Budget, rate: float, log: SpendingLog) -> "Models":
        """The same models for one job of a worker, under its part of the budget and rate limits."""
        shared = copy.copy(self)
        shared._settings = {role: _slowed(s, rate) for role, s in self._settings.items()}
        shared._allowance = self._allowance and Allowance(self._budget, budget)
        shared._log, shared._meters, shared._watched = log, {}, []
        return shared

    def take_up(self, rows: Iterable[Usage]) -> None:
        """Count what a worker used as this build's."""
        for row in rows:
            self._by_workers = _summed([*self._by_workers, row])
            prompt, completion = row.prompt_tokens, row.completion_tokens
            if self._allowance:
                self._allowance.deduct(prompt + completion, row.cost or 0)
            if self._log and (row.calls or prompt):
                self._log.add((row.stage, row.model, row.calls, prompt, completion, row.cost))

    def revisions(self) -> dict[str, ModelRevision]:
        return {
            role: ModelRevision(model=self._settings[role].model, **asdict(identity))
            for role, identity in self.identities.items()
        }

    def usage(self, build: str) -> Iterator[Usage]:
        """What this build has used."""
        yield from self._by_workers
        for (stage, role), meter in self._meters.items():
            tally, settings = meter.tally, self._settings[role]
            if tally.calls or tally.reused_calls or tally.prompt_tokens:
                cost = settings.cost(tally.prompt_tokens, tally.completion_tokens)
                yield Usage(
                    build=build, stage=stage, model=settings.model, cost=cost, **asdict(tally)
                )

    def uncommitted_usage(self) -> list[Usage]:
        """What earlier builds paid for without making a version, to go into the next one."""
        return list(uncommitted(self._draft)) if self._draft else []

    async def _open_engines(self) -> None:
        if self._allowance:
            self._allowance.join_loop()
        stack = self._opened = AsyncExitStack()
        self._engines = {}
        for role, settings in self._settings.items():
            backend = choice.open_engine(settings)
            stack.push_async_callback(backend.close)
            if isinstance(backend, ShowsProgress):
                self._watched.append(backend)
                stack.callback(self._watched.remove, backend)
            fingerprint = self.identities[role].fingerprint
            engine = JournaledEngine(
                backend, fingerprint, self._journal, Meter(), drops_unwanted=settings.is_free
            )
            self._engines[role] = await stack.enter_async_context(engine)

    def _identify(self, settings: ModelSettings, known: set[str], dry: bool) -> Identity:
        try:
            return choice.identify(settings)
        except Unreachable as error:
            # The corpus may hold all that is wanted of this model, as when only a filter changed.
            if not dry and error.identity.fingerprint not in known:
                raise
            self.unreachable.append(str(error))
            return error.identity

    def _meter(self, stage: str, role: str) -> Meter:
        settings = self._settings[role]

        def report(calls: int, prompt: int, completion: int) -> None:
            if self._log:
                cost = settings.cost(prompt, completion)
                self._log.add((stage, settings.model, calls, prompt, completion, cost))

        fresh = Meter(settings.price, self._allowance, report)
        meter = self._meters.setdefault((stage, role), fresh)
        meter.needed = self.needed.get(role)
        return meter


def _slowed(settings: ModelSettings, share: float) -> ModelSettings:
    limits = {name: getattr(settings, name, None) for name in _RATE_LIMITS}
    return settings.model_copy(update={name: n * share for name, n in limits.items() if n})


def _summed(rows: Iterable[Usage]) -> list[Usage]:
    totals: dict[tuple[str, str], Usage] = {}
    for row in rows:
        if before := totals.get((row.stage, row.model)):
            counts = {name: getattr(before, name) + getattr(row, name) for name in _COUNTS}
            cost = before.cost if row.cost is None else (before.cost or 0) + row.cost
            row = replace(row, cost=cost, **counts)
        totals[row.stage, row.model] = row
    return list(totals.values())
