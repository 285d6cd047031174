"""Turn a draft into a version, in one atomic step."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from corrigo.storage import sql
from corrigo.storage.draft import Draft
from corrigo.storage.errors import CorrigoError
from corrigo.storage.history import versions
from corrigo.storage.history.integrity import require_intact
from corrigo.storage.history.manifest import Input, Manifest, ModelRevision, Shard
from corrigo.storage.records import TABLES
from corrigo.storage.records.table import Table
from corrigo.storage.secrets import without_secrets


def differs_from(draft: Draft, manifest: Manifest | None) -> bool:
    """Whether any row differs, bookkeeping aside."""
    before = manifest.tables if manifest else {}
    return any(
        _rows_differ(draft, table, before.get(name, ()), draft.shards.get(name, ()))
        for name, table in TABLES.items()
        if not table.bookkeeping
    )


def failed_twin(draft: Draft) -> Manifest | None:
    """A version since the parent that failed its checks with the very rows of the draft."""
    since = draft.parent.number if draft.parent else 0
    numbers = [number for number in versions.version_numbers(draft.store) if number > since]
    later = (versions.read_version(draft.store, number) for number in reversed(numbers))
    return next((m for m in later if not m.passed and not differs_from(draft, m)), None)


def commit(
    draft: Draft,
    *,
    recipe: dict[str, Any],
    inputs: Sequence[Input],
    models: Mapping[str, ModelRevision],
    usage: Mapping[str, float],
    failed_checks: Sequence[str] = (),
    arm: str | None = None,
) -> Manifest:
    """Publish the draft's shards, then create the manifest that names them."""
    store = draft.store
    _require_unmoved(draft, arm)
    require_intact(store, _sources(draft))
    tables = {
        name: tuple(_publish(draft, shard) for shard in shards)
        for name, shards in sorted(draft.shards.items())
        if shards
    }
    while True:
        number = versions.highest_issued(store) + 1
        _require_unmoved(draft, arm)
        manifest = Manifest(
            number=number,
            parent=draft.parent.number if draft.parent else None,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            build=draft.id,
            package_version=version("corrigo"),
            passed=not failed_checks,
            failed_checks=tuple(failed_checks),
            arm=arm,
            recipe=without_secrets(recipe),
            inputs=tuple(inputs),
            models=dict(models),
            counts={name: sum(shard.rows for shard in shards) for name, shards in tables.items()},
            usage=dict(usage),
            tables=tables,
        )
        if versions.create_version(store, manifest):
            return manifest


def _require_unmoved(draft: Draft, arm: str | None) -> None:
    if arm is None and versions.latest(draft.store) != draft.parent:
        raise CorrigoError(
            f"Another build changed {draft.store} while this one ran, so this one was not "
            "committed. Run it again: its completions are in the journal and will be reused."
        )


def _sources(draft: Draft) -> set[Shard]:
    """The parent's shards that new ones may draw on: those replaced, and those of their problems.

    A new shard has a new hash, so damage that it took over would never be found.
    """
    if draft.parent is None:
        return set()
    held = set(draft.parent.shards())
    kept: dict[str, Shard] = {}
    old: list[str] = []
    new: list[str] = []
    for name, shards in draft.shards.items():
        table, column = TABLES[name], "id" if name == "problems" else "problem_id"
        shared, fresh = [s for s in shards if s in held], [s for s in shards if s not in held]
        kept |= {draft.store.url(shard.path): shard for shard in shared}
        if not table.bookkeeping and any(c.name == column for c in table.columns):
            for queries, some in ((old, shared), (new, fresh)):
                if some:
                    rows = sql.scan(draft.store, table, some, filename=True)
                    queries.append(f"SELECT {column} AS problem, filename FROM ({rows})")
    sources = held - set(kept.values())
    if old and new:
        query = (
            f"SELECT DISTINCT filename FROM ({' UNION ALL '.join(old)}) "
            f"SEMI JOIN ({' UNION ALL '.join(new)}) USING (problem)"
        )
        sources.update(kept[row["filename"]] for row in draft.rows(query))
    return sources


def _publish(draft: Draft, shard: Shard) -> Shard:
    if not shard.path.startswith(draft.folder):
        return shard
    path = "data" + shard.path.removeprefix(draft.folder)
    draft.store.copy(shard.path, path)
    return shard.model_copy(update={"path": path})


def _rows_differ(draft: Draft, table: Table, old: Sequence[Shard], new: Sequence[Shard]) -> bool:
    gone, come = list(set(old) - set(new)), list(set(new) - set(old))
    if sum(shard.rows for shard in gone) != sum(shard.rows for shard in come):
        return True
    if not come:
        return False
    # Both sides are held in memory, so each value stands as its hash.
    before, after = (
        f"SELECT hash(COLUMNS(*)) FROM ({sql.scan(draft.store, table, shards)})"
        for shards in (gone, come)
    )
    return bool(draft.value(f"SELECT EXISTS (({after}) EXCEPT ALL ({before}))"))
