"""A sample of the problems, laid out by meaning and coloured by what became of them."""

import numpy as np

from corrigo.report.charts import COLOURS, GREY, Chart, drawing, label
from corrigo.report.version import Row, Version
from corrigo.synth.embeddings import Embedder, EmbeddingSettings, Vectors

_MOST = 1000
_FEWEST = 5
# A build need not have embedded every problem, so more are drawn than are shown.
_DRAWN = """
SELECT
    question,
    CASE
        WHEN id IN (FROM dropped) THEN 'dropped'
        WHEN id IN (SELECT problem_id FROM sft) THEN 'has SFT examples'
        WHEN id IN (SELECT problem_id FROM rl) THEN 'RL only'
        ELSE 'not selected'
    END AS fate
FROM problems ORDER BY id LIMIT 20000
"""
_FATES = {
    "has SFT examples": COLOURS[0],
    "RL only": COLOURS[1],
    "not selected": GREY,
    "dropped": "#d1495b",
}


def gather(version: Version) -> Row | None:
    if not version.store.list("embeddings"):
        return None
    settings = EmbeddingSettings.model_validate(version.manifest.recipe.get("embeddings") or {})
    embedder, drawn = Embedder(settings, version.store), version.rows(_DRAWN)
    # Only cached texts are asked for, so the model is never loaded.
    missing = set(embedder.missing([row["question"] for row in drawn]))
    problems = [row for row in drawn if row["question"] not in missing][:_MOST]
    if len(problems) < _FEWEST:
        return None
    places = _lay_out(embedder.encode([row["question"] for row in problems]))
    return {
        "chart": _chart(problems, places),
        "shown": len(problems),
        "total": version.manifest.counts["problems"],
        "model": settings.model,
    }


def _lay_out(vectors: Vectors) -> Vectors:
    from sklearn.manifold import TSNE

    centred = vectors - vectors.mean(axis=0)
    left, strengths, _ = np.linalg.svd(centred, full_matrices=False)
    components = (left * strengths)[:, :32]
    if strengths[0] < 1e-4 or components.shape[1] < 2:
        return np.zeros((len(vectors), 2), np.float32)
    perplexity = min(30, (len(vectors) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, max_iter=500, angle=0.8, random_state=0)
    places: Vectors = tsne.fit_transform(components)
    return places


def _chart(problems: list[Row], places: Vectors) -> Chart:
    chart = Chart("Problems by meaning")
    size = 8 if len(problems) < 200 else 4.5
    with drawing(chart, height=4.4, width=6.4) as axes:
        for number, (fate, colour) in enumerate(_FATES.items()):
            if rows := [at for at, problem in enumerate(problems) if problem["fate"] == fate]:
                chart.legend[f"{fate} ({len(rows):,})"] = colour
                chart.tips[f"fate{number}"] = [label(problems[at]["question"], 300) for at in rows]
                x, y = places[rows].T
                axes.plot(x, y, "o", gid=f"fate{number}", ms=size, mew=0, alpha=0.8, color=colour)
        axes.set_axis_off()
    return chart
