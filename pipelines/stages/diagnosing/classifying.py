"""Place the policy's errors in the corpus's taxonomy, and extend it where they fit nowhere."""

import asyncio

import pyarrow as pa

from corrigo.pipelines.build import Build
from corrigo.storage.records.diagnoses import ErrorCluster
from corrigo.storage.records.table import load
from corrigo.synth.diagnosis.injection import LOCATOR
from corrigo.synth.diagnosis.taxonomy import grow, named_by_teacher, recentred
from corrigo.synth.embeddings import Embedder

_UNPLACED = f"""
SELECT attempt_id, problem_id, description FROM diagnoses
WHERE description IS NOT NULL AND locator != '{LOCATOR}'
  AND attempt_id NOT IN (SELECT attempt_id FROM error_members)
"""
_KNOWN = """
SELECT description, min(cluster_id) AS cluster_id, min(similarity) AS similarity
FROM error_members GROUP BY description
"""
_MEMBERS = f"FROM ({_UNPLACED}) JOIN ({{places}}) USING (description)"


def classify_errors(build: Build) -> None:
    draft, settings = build.draft, build.recipe.diagnose
    assert settings is not None and settings.taxonomy is not None
    embedder = Embedder(build.recipe.embeddings, draft.store)
    clusters = [load(ErrorCluster, row) for row in draft.rows("FROM error_clusters ORDER BY id")]
    if any(old.embedder != embedder.fingerprint for old in clusters):
        clusters = [recentred(old, embedder) for old in clusters]
        draft.add(clusters)
    # The same words always mean the same cluster, even if a nearer one has been opened since.
    draft.insert("error_members", _MEMBERS.format(places=_KNOWN))
    query = f"SELECT description, count(*) AS errors FROM ({_UNPLACED}) GROUP BY description"
    counts = {row["description"]: row["errors"] for row in draft.rows(query)}
    if not counts:
        return
    opened, places = grow(clusters, counts, embedder, settings.taxonomy.min_size)
    if opened and "judge" in settings.locate:
        opened = build.loop.run(_named(build, opened))
    draft.add(opened)
    if places:
        rows = [
            {"description": description, "cluster_id": cluster_id, "similarity": similarity}
            for description, (cluster_id, similarity) in places.items()
        ]
        query = _MEMBERS.format(places="FROM places")
        draft.insert("error_members", query, places=pa.Table.from_pylist(rows))


async def _named(build: Build, opened: list[ErrorCluster]) -> list[ErrorCluster]:
    async with build.kit("diagnose") as kit:
        return list(await asyncio.gather(*(named_by_teacher(kit, new) for new in opened)))
