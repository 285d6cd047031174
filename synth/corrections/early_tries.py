"""Start a case's later tries early, where the engine would otherwise idle.

At the end of a build a few cases are left, each with a chain of tries that wait for one another.
Results are still taken in order, so the rows are the same as if no try had started early.
"""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, Generic, Self, TypeVar

_T = TypeVar("_T")
# One more try starts each time that the awaited one has taken so many seconds.
_PATIENCE = 0.5


class EarlyTries(Generic[_T]):
    """Leaving it as a context drops the tries whose results were not asked for."""

    def __init__(
        self,
        tries: Iterable[Callable[[], Coroutine[Any, Any, _T]]],
        has_room: Callable[[], bool] | None,
    ) -> None:
        self._tries, self._has_room = list(tries), has_room
        self._started: dict[int, asyncio.Task[_T]] = {}

    async def result(self, number: int) -> _T:
        """The result of one try. Those before it are no longer wanted."""
        if self._has_room is None:
            return await self._tries[number]()
        for passed, task in self._started.items():
            if passed < number:
                task.cancel()
        wanted = self._started.get(number) or self._start(number)
        while not (await asyncio.wait([wanted], timeout=_PATIENCE))[0]:
            if (following := max(self._started) + 1) < len(self._tries) and self._has_room():
                self._start(following)
        return wanted.result()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._started.values():
            task.cancel()
        await asyncio.gather(*self._started.values(), return_exceptions=True)

    def _start(self, number: int) -> asyncio.Task[_T]:
        self._started[number] = asyncio.create_task(self._tries[number]())
        return self._started[number]
