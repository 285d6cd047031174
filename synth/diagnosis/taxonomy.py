"""MWPES's taxonomy (arXiv 2501.15581): clusters of error descriptions, kept across builds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from pydantic import BaseModel, Field

from corrigo.storage.records.diagnoses import ErrorCluster
from corrigo.synth.diagnosis.clustering import centre, cluster
from corrigo.synth.diagnosis.teacher import ask
from corrigo.synth.embeddings import Embedder, Vectors
from corrigo.synth.engines.protocol import BudgetSpent, RequestFailed
from corrigo.synth.kit import Kit

_EXAMPLES = 8
_NAMED_SHARE = 0.15
# A cluster takes later errors that are about as near as its own outer members, within these bounds.
_REACH_MARGIN = 0.05
_REACH = (0.55, 0.8)

Places = dict[str, tuple[int, float]]
"""For each description, its cluster and its similarity to that cluster's centre."""


class _Name(BaseModel):
    name: str = Field(min_length=3, max_length=80)


def grow(
    clusters: Sequence[ErrorCluster], counts: Mapping[str, int], embedder: Embedder, min_size: int
) -> tuple[list[ErrorCluster], Places]:
    """Place descriptions in the clusters, and open new ones for those that fit none."""
    texts = sorted(counts)
    vectors, weights = _embed(embedder, texts), np.array([counts[text] for text in texts])
    opened: list[ErrorCluster] = []
    places: Places = {}
    waiting, fresh = np.arange(len(texts)), list(clusters)
    next_id = max((old.id for old in clusters), default=0) + 1
    # What is left over could open no cluster, so a second build with the same errors opens none.
    while True:
        if fresh:
            near = vectors[waiting] @ np.array([c.centroid for c in fresh], np.float32).T
            near[near < np.array([c.min_similarity for c in fresh])] = -1
            for row, index in zip(near, waiting, strict=True):
                if row.max() > -1:
                    places[texts[index]] = fresh[row.argmax()].id, round(float(row.max()), 4)
            waiting = waiting[near.max(axis=1) == -1]
        if weights[waiting].sum() < min_size:
            return opened, places
        groups = _groups(vectors[waiting], weights[waiting], min_size)
        if not groups:
            return opened, places
        fresh = []
        for members in (waiting[group] for group in groups):
            middle = centre(vectors[members])
            nearness = vectors[members] @ middle
            reach = np.clip(np.quantile(nearness, 0.05) - _REACH_MARGIN, *_REACH)
            # What lies beyond its reach will be placed elsewhere, and must not give it its name.
            order = np.lexsort((-nearness, -weights[members]))
            typical = members[order[nearness[order] >= reach]]
            examples = tuple(texts[index] for index in typical[:_EXAMPLES])
            fresh.append(
                ErrorCluster(
                    id=next_id + len(opened) + len(fresh),
                    name=_name(
                        {texts[i]: counts[texts[i]] for i in typical}, [*clusters, *opened, *fresh]
                    ),
                    examples=examples,
                    centroid=tuple(middle.tolist()),
                    min_similarity=round(float(reach), 4),
                    embedder=embedder.fingerprint,
                )
            )
        opened += fresh


def recentred(old: ErrorCluster, embedder: Embedder) -> ErrorCluster:
    """The same cluster in the space of another embedding model."""
    middle = centre(_embed(embedder, old.examples))
    return replace(old, centroid=tuple(middle.tolist()), embedder=embedder.fingerprint)


async def named_by_teacher(kit: Kit, opened: ErrorCluster) -> ErrorCluster:
    prompt = kit.prompts.render("diagnose_cluster", descriptions=opened.examples)
    try:
        reply = await ask(kit, prompt, _Name, purpose="name_cluster")
    except (RequestFailed, BudgetSpent):
        return opened  # It has a name already, from its own descriptions.
    return replace(opened, name=reply.name.strip()) if reply else opened


def _embed(embedder: Embedder, texts: Sequence[str]) -> Vectors:
    """A heading counts as much as the whole, or shared detail (`a sum`) would join unlike kinds."""
    both = embedder.encode([*texts, *(text.partition(":")[0] for text in texts)])
    vectors: Vectors = both[: len(texts)] + both[len(texts) :]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


def _groups(vectors: Vectors, weights: np.ndarray, min_size: int) -> list[np.ndarray]:
    """The clusters that are large enough, largest first, without the strays in them."""
    centres = cluster(vectors)
    labels = (vectors @ centres.T).argmax(axis=1)
    groups = []
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        groups.append(members[vectors[members] @ centre(vectors[members]) >= _REACH[0]])
    large = [group for group in groups if weights[group].sum() >= min_size]
    return sorted(large, key=lambda group: -weights[group].sum())


def _name(descriptions: Mapping[str, int], others: Sequence[ErrorCluster]) -> str:
    """The headings of most of its errors: what their descriptions say before a colon."""
    headings: Counter[str] = Counter()
    for description, count in descriptions.items():
        headings[description.partition(":")[0]] += count
    ranked = headings.most_common(2)
    major = [heading for heading, count in ranked if count >= _NAMED_SHARE * headings.total()]
    name = "; ".join(major or [ranked[0][0]])
    return next(iter(descriptions)) if name in {other.name for other in others} else name
