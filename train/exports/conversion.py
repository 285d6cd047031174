"""Turn a view's rows into a format's, and keep account of those that did not fit."""

import contextlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import pyarrow as pa

from corrigo.storage.errors import UserError, did_you_mean
from corrigo.storage.history.manifest import Manifest
from corrigo.storage.stores.store import Store
from corrigo.train.examples import LeftOut
from corrigo.train.exports import formats
from corrigo.train.exports.formats.format import TOOLS, Format, Kept, Row
from corrigo.train.exports.formats.problems import for_agents
from corrigo.train.exports.options import Options
from corrigo.train.exports.source import Source, open_source
from corrigo.train.exports.target import Target

_IDS_KEPT = 100
_TRL_MAX_LENGTH = 1024


class Conversion:
    def __init__(self, format: Format, source: Source, target: Target, options: Options) -> None:
        self.format, self.target = format, target
        self.schema: pa.Schema = format.schema or source.schema
        declares = any(TOOLS.equals(field, check_metadata=True) for field in self.schema)
        if declares and not (target.task.tools or source.has_own_tools()):
            # verl would pass an empty cell on to the chat template.
            self.schema = self.schema.remove(self.schema.get_field_index(TOOLS.name))
        self._source, self._options = source, options
        self._read: set[str] = set()
        self._longest = 0
        self._reflects = False
        self.counts_tokens = bool(options.max_length or (format.templated and target.name))
        self.left_out: Counter[str] = Counter()
        self.left_out_ids: dict[str, list[str]] = defaultdict(list)
        """The first few for each reason."""
        self.changed: Counter[str] = Counter()

    def rows(self, split: str) -> Iterator[Row]:
        self._read.add(split)
        if not self._source.counts.get(split):
            return
        mix = self._options.mix
        room = self._quotas(mix) if mix and split == "train" else None
        for row in self._source.rows(split):
            group = _group(row, mix) if mix else ""
            if group is None or (room is not None and not room[group]):
                self._leave_out(row, "--mix has no more room")
            elif isinstance(outcome := self._convert(row), LeftOut):
                self._leave_out(row, outcome.reason)
            else:
                if room is not None:
                    room[group] -= 1
                if outcome.change:
                    self.changed[outcome.change] += 1
                self._longest = max(self._longest, outcome.length)
                self._reflects |= any(s["kind"] == "reflection" for s in row.get("segments", ()))
                yield outcome.row

    def notes(self) -> list[str]:
        """What the user should know about the rows so far."""
        notes = [
            f"{_rows(count)} left out: {reason} (such as {self.left_out_ids[reason][0]})."
            for reason, count in self.left_out.most_common()
        ]
        notes += [f"In {_rows(count)}, {change}." for change, count in self.changed.most_common()]
        notes += [
            f"The {split} split ({_rows(count)}) is not in this export. `--split {split}` gives it."
            for split, count in sorted(self._source.counts.items())
            if split not in self._read and split != "train"
        ]
        if self.format.templated and self._longest > _TRL_MAX_LENGTH:
            notes.append(
                f"The longest row has {self._longest:,} tokens, and TRL cuts rows at "
                f"{_TRL_MAX_LENGTH:,} by default. Train with `max_length=None`."
            )
        if self._options.render == "reflection" and not self._reflects:
            notes.append(
                "None of these rows has a reflection. To select those that have one, build with "
                "`--set select.render=reflection`."
            )
        if self.format.advice:
            notes.append(self.format.advice.format(thinking=self.target.task.thinking))
        return notes + (self._template_notes() if self.format.templated else [])

    def nothing_to_export(self) -> UserError:
        where = " that meet --where" if self._options.where else ""
        split = self._options.split or "train"
        found = (
            "" if self.left_out else f" The view `{self.format.view}` has no {split} rows{where}."
        )
        return UserError("\n".join([f"There is nothing to export.{found}", *self.notes()]))

    def _template_notes(self) -> list[str]:
        if self.target.name is None:
            return [
                "The prompts are in no chat template, since the recipe has no policy. "
                "To train a chat model, name it with --tokenizer."
            ]
        end, eos = self.target.layout.end_of_turn, self.target.layout.tokenizer.eos_token
        if end == eos:
            return []
        return [
            f"Turns end with {end}, but the tokenizer's EOS is {eos}. "
            f"Make the trained model stop at {end}, as with `eos_token={end!r}`."
        ]

    def _convert(self, row: Row) -> Kept | LeftOut:
        outcome = self.format.convert(row, self.target)
        limit, measure = self._options.max_length, self.format.length
        if isinstance(outcome, LeftOut) or measure is None or not self.counts_tokens:
            return outcome
        length = measure(outcome.row, self.target)
        if limit and length > limit:
            return LeftOut(f"the length is over {limit:,} tokens")
        return replace(outcome, length=length)

    def _quotas(self, mix: Mapping[str, float]) -> dict[str, int]:
        """The most rows that keep the shares and repeat none, of those that the format can take."""
        usable: Counter[str] = Counter()
        known: set[str] = set()
        for row in self._source.rows("train"):
            known |= {row["method"], row.get("family", row["method"])}
            if (group := _group(row, mix)) and isinstance(self._convert(row), Kept):
                usable[group] += 1
        for name in mix:
            if name not in known:
                raise UserError(f"--mix: no row is of `{name}`. {did_you_mean(name, known)}")
            if not usable[name]:
                raise UserError(f"--mix: this export can take no row of `{name}`. Do not name it.")
        scale = min(usable[name] / share for name, share in mix.items())
        return {name: max(1, math.floor(scale * share + 0.5)) for name, share in mix.items()}

    def _leave_out(self, row: Row, reason: str) -> None:
        self.left_out[reason] += 1
        if self.left_out[reason] <= _IDS_KEPT:
            self.left_out_ids[reason].append(row.get("id") or row["problem_id"])


@contextlib.contextmanager
def converting(
    store: Store, manifest: Manifest, name: str, options: Options
) -> Iterator[Conversion]:
    format, target = formats.choose(name, options), Target(manifest, options.tokenizer)
    if formats.has_rungs(formats.FORMATS[name]) and target.task.kind == "recorded":
        raise UserError(
            f"`{name}` needs a judge for new attempts, and recorded rewards give none. "
            "Export a format for fine-tuning, or `hf --view rl` for the prompts alone."
        )
    rungs, judged = formats.has_rungs(format), formats.has_rungs(formats.FORMATS[name])
    judged = judged or (format.view == "rl" and not format.suffix)
    with open_source(
        store,
        manifest,
        format.view,
        options,
        rungs=rungs,
        judged=judged,
        more_columns=format.more_columns,
    ) as source:
        if name == "verl-rl" and target.task.tools:
            format = for_agents(format, target)
        yield Conversion(format, source, target, options)


def _group(row: Row, mix: Mapping[str, float]) -> str | None:
    """A method that the mix names stands apart from the rest of its family."""
    return next((name for name in (row["method"], row.get("family")) if name in mix), None)


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
