"""The Python API. Each function loads its heavy parts only when it is called."""

import functools
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.records.attempts import Verdict

if TYPE_CHECKING:
    import datasets
    import polars as pl

    from corrigo.synth.verifier import Verifier

__all__ = ["Corpus", "CorrigoError", "UserError", "Verdict", "build", "open", "verify"]

_Path = str | os.PathLike[str]


class Corpus:
    """One version of a corpus. Later builds do not change what it holds."""

    def __init__(self, path: _Path = "corpus", at: str = "latest") -> None:
        from corrigo.storage.history.versions import resolve
        from corrigo.storage.stores.store import open_store

        self._store = open_store(path)
        self._manifest = resolve(self._store, at)

    def __repr__(self) -> str:
        return f"Corpus({str(self._store)!r}, at={self.version!r})"

    @property
    def version(self) -> str:
        """Its name, such as `v3`."""
        return self._manifest.name

    def sql(self, query: str, /, **parameters: object) -> "pl.DataFrame":
        """Run a query that only reads. `$name` in it stands for the parameter of that name."""
        from corrigo.storage.sql.query import query_result

        with query_result(self._store, self._manifest, query, parameters or None) as result:
            frame: pl.DataFrame = result.pl()
        return frame

    def dataset(self, format: str, **options: Any) -> "datasets.Dataset":
        """The rows that `corrigo export FORMAT` would write, with its options as keywords."""
        from corrigo.train.exports import dataset

        return dataset(self._store, self._manifest, format, **options)


def open(path: _Path = "corpus", at: str = "latest") -> Corpus:
    """Open a version: `v3`, a tag or `latest`."""
    return Corpus(path, at)


def build(
    recipe: _Path | Mapping[str, Any],
    corpus: _Path = "corpus",
    *,
    problems: _Path | None = None,
    limit: int | None = None,
) -> Corpus:
    """Run a recipe (a file, a ready recipe's name or a mapping), and open the resulting version."""
    from corrigo.flows.launch import launch_build
    from corrigo.pipelines.recipe.files import load_recipe
    from corrigo.pipelines.run import run_build
    from corrigo.terminal.progress import TerminalProgress

    loaded = load_recipe(recipe, problems=problems, limit=limit)
    outcome = run_build(loaded, corpus, TerminalProgress(), launch_build)
    return Corpus(corpus, outcome.manifest.name)


def verify(gold: str | float, response: str) -> Verdict:
    """Judge a response as a build would. The verdict is a string: compare it with `"correct"`."""
    return _verifier().check(str(gold), response).verdict


@functools.cache
def _verifier() -> "Verifier":
    from corrigo.synth.verifier import Verifier

    return Verifier()
