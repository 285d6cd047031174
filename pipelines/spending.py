"""What each build spends, written down call by call, so that a build that dies still counts.

`usage/<build>.jsonl` has a line for each call while the build runs, and its totals afterwards. A
worker writes `usage/<build>/<task>.jsonl`, which the driver takes into its own file when the task
ends. The next version's `usage` table takes up whatever it lacks.
"""

from collections.abc import Iterator
from contextlib import suppress

import orjson

from corrigo.storage.draft import Draft
from corrigo.storage.records.accounts import Usage
from corrigo.storage.stores.files import Appender
from corrigo.storage.stores.store import Store

_FOLDER = "usage"
_MOST_LINES = 5_000
_Line = tuple[str, str, int, int, int, float | None]
"""Stage, model, calls, prompt tokens, generated tokens and cost."""
_Totals = dict[tuple[str, str], tuple[int, int, int, float]]


def log_path(build: str, task: str | None = None) -> str:
    return f"{_FOLDER}/{build}/{task}.jsonl" if task else f"{_FOLDER}/{build}.jsonl"


class SpendingLog:
    def __init__(self, store: Store, path: str) -> None:
        self._store, self._path = store, path
        self._appender: Appender | None = None
        self._totals: _Totals = {}
        self._lines = 0

    def add(self, line: _Line) -> None:
        _count(self._totals, line)
        self._appender = self._appender or self._store.appender(self._path)
        self._appender.append(_encoded(line))
        self._lines += 1
        if self._lines >= _MOST_LINES:
            self.close()

    def close(self) -> None:
        """Put the totals in place of the lines. More lines may follow."""
        if self._appender is not None:
            self._appender.close()
            self._appender, self._lines = None, 0
            lines = (_encoded((*key, *spent)) for key, spent in self._totals.items())
            self._store.write(self._path, b"".join(lines))


def logged(store: Store, build: str, path: str) -> list[Usage]:
    totals: _Totals = {}
    _read_into(totals, store, path)
    return [_usage(build, stage, model, *spent) for (stage, model), spent in totals.items()]


def uncommitted(draft: Draft) -> Iterator[Usage]:
    """What other builds paid for and the draft's `usage` table does not show."""
    builds: dict[str, _Totals] = {}
    for file in draft.store.list(_FOLDER):
        build = file.path.split("/")[1].removesuffix(".jsonl")
        if file.path.endswith(".jsonl") and build != draft.id:
            _read_into(builds.setdefault(build, {}), draft.store, file.path)
    if not builds:
        return
    query = """
        SELECT build, stage, model, sum(calls)::BIGINT, sum(prompt_tokens)::BIGINT,
               sum(completion_tokens)::BIGINT, coalesce(sum(cost), 0)
        FROM usage GROUP BY ALL
    """
    rows = (tuple(row.values()) for row in draft.rows(query))
    committed = {row[:3]: row[3:] for row in rows}
    for build, totals in builds.items():
        for (stage, model), spent in totals.items():
            shown = committed.get((build, stage, model), (0, 0, 0, 0))
            calls, prompt, completion, cost = (a - b for a, b in zip(spent, shown, strict=True))
            if calls > 0 or prompt > 0:
                yield _usage(build, stage, model, calls, prompt, completion, cost)


def _usage(
    build: str, stage: str, model: str, calls: int, prompt: int, completion: int, cost: float
) -> Usage:
    return Usage(
        build=build,
        stage=stage,
        model=model,
        calls=calls,
        prompt_tokens=prompt,
        completion_tokens=completion,
        reused_calls=0,
        reused_tokens=0,
        cost=cost or None,
    )


def _encoded(line: _Line) -> bytes:
    return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)


def _read_into(totals: _Totals, store: Store, path: str) -> None:
    with suppress(FileNotFoundError):  # A worker's file is there only while it has news.
        for line in store.read(path).splitlines():
            with suppress(ValueError, TypeError):  # A kill can cut the last line short.
                _count(totals, orjson.loads(line))


def _count(totals: _Totals, line: _Line) -> None:
    stage, model, calls, prompt, completion, cost = line
    a, b, c, d = totals.get((stage, model), (0, 0, 0, 0.0))
    totals[stage, model] = a + calls, b + prompt, c + completion, d + (cost or 0)
