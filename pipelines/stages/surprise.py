"""How surprising the policy finds each correction, beside its own right samples."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

import polars as pl

from corrigo.pipelines.build import Build
from corrigo.storage.draft import Draft, Row
from corrigo.storage.errors import CorrigoError
from corrigo.synth.engines.protocol import BudgetSpent, RequestFailed
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.task import chat

# So many of the policy's own samples set the usual loss.
_USUAL_FROM = 200
_ROWS = """
SELECT id, system, prompt, segments FROM sft SEMI JOIN wanted USING (id)
WHERE list_has_all(['assistant'], [s.role FOR s IN segments])
"""


def surprise(build: Build, corpus: Draft, examples: pl.DataFrame) -> pl.DataFrame:
    """Each correction's `id` and `surprise`: its loss a token, over the median of own samples'."""
    own = examples.filter("own", family="plain").sort("id").head(_USUAL_FROM).select("id")
    corrections = examples.filter(pl.col("family") != "plain").select("id")
    wanted = pl.concat([own, corrections]) if own.height and corrections.height else own.clear()
    build.progress.start("surprise", wanted.height)
    try:
        found = build.loop.run(_losses(build, corpus.rows(_ROWS, wanted=wanted)))
    except (RequestFailed, BudgetSpent) as error:
        raise CorrigoError(f"`select.max_surprise` could not score every row: {error}") from None
    finally:
        build.progress.finish()
    losses = pl.DataFrame([*found.items()], {"id": pl.String, "loss": pl.Float64}, orient="row")
    usual = losses.join(own, on="id")["loss"].median()
    if usual is None and corrections.height:
        build.progress.warn(
            "`select.max_surprise` drops nothing. It scores only rows of one turn, and the policy "
            "has no right sample of one turn to compare them with."
        )
    return losses.join(corrections, on="id").select("id", surprise=pl.col("loss") / usual)


async def _losses(build: Build, rows: Iterator[Row]) -> dict[str, float]:
    losses = {}

    async def score_rows(kit: Kit) -> None:
        for row in rows:
            if logprobs := await _trained_logprobs(kit, row):
                losses[row["id"]] = -fmean(logprobs)
            build.progress.advance()

    async with build.kit("select") as kit:
        await asyncio.gather(*(score_rows(kit) for _ in range(build.models.window)))
    return losses


async def _trained_logprobs(kit: Kit, row: Row) -> list[float]:
    assert kit.policy is not None
    logprobs: list[float] = []
    prefix = ""
    for segment in row["segments"]:
        if segment["train"] and segment["text"]:
            request = kit.request("", purpose="score", prefix=prefix)
            request = replace(request, messages=chat(row["prompt"], row["system"]))
            logprobs += (await kit.policy.score(request, segment["text"])).logprobs
        prefix += segment["text"]
    return logprobs
