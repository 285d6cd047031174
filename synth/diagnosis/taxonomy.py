"""MWPES's taxonomy (arXiv 2501.15581): clusters of error descriptions, kept across builds."""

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
    vectors, weights = embedder.encode(texts), np.array([counts[text] for text in texts])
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
            typical = members[np.lexsort((-nearness, -weights[members]))][:_EXAMPLES]
            examples = tuple(texts[index] for index in typical)
            reach = np.clip(np.quantile(nearness, 0.05) - _REACH_MARGIN, *_REACH)
            fresh.append(
                ErrorCluster(
                    id=next_id + len(opened) + len(fresh),
                    name=_name(examples, [*clusters, *opened, *fresh]),
                    examples=examples,
                    centroid=tuple(middle.tolist()),
                    min_similarity=round(float(reach), 4),
                    embedder=embedder.fingerprint,
                )
            )
        opened += fresh


def recentred(old: ErrorCluster, embedder: Embedder) -> ErrorCluster:
    """The same cluster in the space of another embedding model."""
    middle = centre(embedder.encode(old.examples))
    return replace(old, centroid=tuple(middle.tolist()), embedder=embedder.fingerprint)


async def named_by_teacher(kit: Kit, opened: ErrorCluster) -> ErrorCluster:
    prompt = kit.prompts.render("diagnose_cluster", descriptions=opened.examples)
    try:
        reply = await ask(kit, prompt, _Name, purpose="name_cluster")
    except (RequestFailed, BudgetSpent):
        return opened  # It has a name already, from its own descriptions.
    return replace(opened, name=reply.name.strip()) if reply else opened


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


def _name(examples: Sequence[str], others: Sequence[ErrorCluster]) -> str:
    """The opening that its descriptions share, or else the commonest of them."""
    shared = []
    for words in zip(*(example.replace(":", "").split() for example in examples), strict=False):
        if len(set(words)) > 1:
            break
        shared.append(words[0])
    while shared and len(shared[-1]) <= 3:
        shared.pop()
    name = " ".join(examples[0].split()[: len(shared)]).rstrip(":")
    return name if len(shared) > 1 and name not in {c.name for c in others} else examples[0]
