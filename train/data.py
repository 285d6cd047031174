"""The rows that each stage of training reads, written to one file."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corrigo.storage.errors import UserError
from corrigo.storage.history.manifest import Manifest
from corrigo.storage.stores.store import Store
from corrigo.synth.tasks.task import Task
from corrigo.train.curriculum import Ladder, Rung
from corrigo.train.exports.conversion import Conversion
from corrigo.train.exports.files import write_split
from corrigo.train.exports.formats.format import Row
from corrigo.train.exports.formats.tokenized import TRL_SFT
from corrigo.train.exports.options import Options
from corrigo.train.exports.source import open_source
from corrigo.train.exports.target import Target
from corrigo.train.masks import IGNORED
from corrigo.train.pairs import TOKENIZED_PAIRS
from corrigo.train.settings import DpoSettings, RlSettings, SftSettings

_RUNG = pa.struct([(name, pa.string()) for name in ("format", "prompt", "answer", "problem_json")])
_LADDERS = pa.schema(
    [("problem_id", pa.string()), ("rungs", pa.list_(_RUNG)), ("start", pa.int64())]
)


@dataclass(frozen=True)
class Data:
    rows: int
    sha256: str
    left_out: dict[str, int]
    """Rows by the reason why they cannot be used."""


def write_data(
    store: Store,
    manifest: Manifest,
    settings: SftSettings | DpoSettings | RlSettings,
    model: str,
    task: Task,
    path: Path,
) -> Data:
    """The training split, shuffled, and for SFT and DPO laid out in `model`'s chat template."""
    left_out: dict[str, int] = {}
    if isinstance(settings, RlSettings):
        stage, view = "rl", "rl"
        ladders = list(_ladders(_judged(store, manifest, view, settings.where), task, settings))
        schema = _LADDERS.append(pa.field("history", pa.string())) if task.tools else _LADDERS
        if task.tools:
            ladders += _recoveries(store, manifest, ladders, settings.recovery)
        written = write_split(map(asdict, ladders), schema, path, "train", None)
    else:
        stage = "sft" if isinstance(settings, SftSettings) else "dpo"
        options = Options(
            where=settings.where,
            tokenizer=model,
            max_length=settings.max_length,
            mix=settings.mix if isinstance(settings, SftSettings) else None,
        )
        format = TRL_SFT if stage == "sft" else TOKENIZED_PAIRS
        with open_source(store, manifest, format.view, options, rungs=False) as rows:
            conversion = Conversion(format, rows, Target(manifest, model), options)
            written = write_split(conversion.rows("train"), conversion.schema, path, "train", None)
        view, left_out = format.view, dict(conversion.left_out)
    if not written:
        reasons = "".join(f" {count:,} left out: {why}." for why, count in left_out.items())
        raise UserError(
            f"`train.{stage}` has nothing to train on: the view `{view}` of {manifest.name} has no "
            f"usable training rows{' that meet `where`' if settings.where else ''}.{reasons} "
            f"Build more, or leave the stage out with `--set train.{stage}=null`."
        )
    return Data(written[0].rows, written[0].sha256, left_out)


def trained_tokens(path: Path) -> int:
    """The tokens of a stage's file that get a loss. RL's file has none."""
    with pq.ParquetFile(path) as file:
        names = {"labels", "chosen_ids", "rejected_ids"} & {*file.schema_arrow.names}
        return sum(
            pc.sum(pc.not_equal(column.flatten(), IGNORED)).as_py()
            for batch in file.iter_batches(256, columns=sorted(names))
            for column in batch.columns
        )


def read_ladders(rows: pa.Table) -> list[Ladder]:
    return [
        Ladder(**row | {"rungs": tuple(Rung(**rung) for rung in row["rungs"])})
        for row in rows.to_pylist()
    ]


def _judged(store: Store, manifest: Manifest, view: str, where: str | None = None) -> Iterator[Row]:
    with open_source(store, manifest, view, Options(where=where), rungs=False, judged=True) as rows:
        yield from rows.rows("train") if rows.counts.get("train") else ()


def _ladders(rows: Iterator[Row], task: Task, settings: RlSettings) -> Iterator[Ladder]:
    for row in rows:
        rungs = [Rung(rung["format"], rung["prompt"], rung["answer"]) for rung in row["ladder"]]
        start = row["start_rung"]
        if not rungs or not settings.curriculum:
            rungs, start = [Rung("open", task.prompt(row["question"]), row["answer"])], 0
        rungs[-1] = replace(rungs[-1], problem_json=row["problem_json"])
        yield Ladder(row["problem_id"], tuple(rungs), start)


def _recoveries(
    store: Store, manifest: Manifest, ladders: list[Ladder], share: float
) -> list[Ladder]:
    """Fission-GRPO's prompts, from the problems that are trained on."""
    trained = {ladder.problem_id for ladder in ladders}
    rows = (r for r in _judged(store, manifest, "recovery_prompts") if r["problem_id"] in trained)
    return [
        Ladder(
            row["id"],
            (Rung("recovery", row["prompt"], row["answer"], row["problem_json"]),),
            0,
            json.dumps(row["segments"]),
        )
        for row in islice(rows, round(len(ladders) * share / (1 - share)))
    ]
