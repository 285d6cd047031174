"""What each build spends, written down call by call, so that a build that dies still counts.

`usage/<build>.jsonl` has a line for each call while the build runs, and its totals afterwards. The
next version's `usage` table takes up whatever it lacks.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import orjson

from corrigo.storage.draft import Draft
from corrigo.storage.records.accounts import Usage
from corrigo.storage.store import Appender, Store

_FOLDER = "usage"
_Line = tuple[str, str, int, int, int, float | None]
"""Stage, model, calls, prompt tokens, generated tokens and cost."""


class SpendingLog:
    def __init__(self, draft: Draft) -> None:
        self._draft, self._path = draft, f"{_FOLDER}/{draft.id}.jsonl"
        self._appender: Appender | None = None

    def add(self, line: _Line) -> None:
        self._appender = self._appender or self._draft.store.appender(self._path)
        self._appender.append(_encoded(line))

    def close(self, totals: Iterable[Usage]) -> None:
        if self._appender is not None:
            self._appender.close()
            self._appender = None
            lines = (
                (u.stage, u.model, u.calls, u.prompt_tokens, u.completion_tokens, u.cost)
                for u in totals
            )
            self._draft.store.write(self._path, b"".join(map(_encoded, lines)))

    def uncommitted(self) -> Iterator[Usage]:
        """What other builds paid for and the draft's `usage` table does not show."""
        store = self._draft.store
        paths = [
            file.path
            for file in store.list(_FOLDER)
            if file.path.endswith(".jsonl") and file.path != self._path
        ]
        if not paths:
            return
        query = """
            SELECT build, stage, model, sum(calls)::BIGINT, sum(prompt_tokens)::BIGINT,
                   sum(completion_tokens)::BIGINT, coalesce(sum(cost), 0)
            FROM usage GROUP BY ALL
        """
        rows = (tuple(row.values()) for row in self._draft.rows(query))
        committed = {row[:3]: row[3:] for row in rows}
        for path in paths:
            build = path.removeprefix(f"{_FOLDER}/").removesuffix(".jsonl")
            for (stage, model), spent in _totals(store, path).items():
                shown = committed.get((build, stage, model), (0, 0, 0, 0))
                calls, prompt, completion, cost = (a - b for a, b in zip(spent, shown, strict=True))
                if calls > 0 or prompt > 0:
                    yield Usage(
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


def _totals(store: Store, path: str) -> dict[tuple[str, str], tuple[int, int, int, float]]:
    totals: dict[tuple[str, str], tuple[int, int, int, float]] = {}
    for line in store.read(path).splitlines():
        with suppress(ValueError, TypeError):  # A kill can cut the last line short.
            stage, model, calls, prompt, completion, cost = orjson.loads(line)
            a, b, c, d = totals.get((stage, model), (0, 0, 0, 0.0))
            totals[stage, model] = a + calls, b + prompt, c + completion, d + (cost or 0)
    return totals
