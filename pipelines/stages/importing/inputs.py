"""The inputs that a recipe names, one for each file, dataset or generator."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from corrigo.pipelines.stages.importing.agent_logs import Trials, trials_in
from corrigo.pipelines.stages.importing.settings import Source
from corrigo.storage.readers.locations import Part, find_parts, in_split
from corrigo.storage.readers.mending import storable
from corrigo.storage.readers.rows import BadRow, Row
from corrigo.storage.readers.splits import Wanted

_GENERATED_PROBLEMS = 100


@dataclass(frozen=True)
class Generated:
    """Stands where a `Part` would, for problems that are made and not read."""

    generator: str
    count: int
    seed: int
    written: tuple[Row | BadRow, ...] | None = None
    """The rows, for a generator that asks the teacher."""

    @property
    def name(self) -> str:
        return f"{self.generator}(seed={self.seed})"

    def rows(self) -> Iterator[Row | BadRow]:
        if self.written is not None:
            return iter(self.written)
        from corrigo.synth.tasks.code.functions import functions
        from corrigo.synth.tasks.maths.word_problems import word_problems
        from corrigo.synth.tasks.search.multihop import multihop
        from corrigo.synth.tasks.workspace.synthesis.file_tasks import file_task_rows

        make = {
            "word_problems": word_problems,
            "multihop": multihop,
            "functions": functions,
            "file_tasks": file_task_rows,
        }[self.generator]
        return (Row(*row) for row in enumerate(make(self.count, self.seed), 1))

    def sha256(self) -> None:
        """There are no bytes to hash, so the problems are made again in each build."""


@dataclass(frozen=True)
class NamedInput:
    source: Source
    part: Part | Generated | Trials
    holds_attempts: bool

    @property
    def name(self) -> str:
        return storable(self.part.name)

    @cached_property
    def sha256(self) -> str | None:
        return self.part.sha256()

    @cached_property
    def holds_requests(self) -> bool:
        """Whether it is the input file of a batch, whose output is in another."""
        if not isinstance(self.part, Part) or not self.part.files:
            return False
        first = next((row.fields for row in self.part.rows() if isinstance(row, Row)), {})
        asks = any(isinstance(first.get(key), dict) for key in ("body", "params"))
        return asks and "custom_id" in first and not {"response", "result"} & first.keys()


def find_inputs(sources: tuple[Source, ...] | None, *, attempts: bool) -> list[NamedInput]:
    return [
        NamedInput(source, part, attempts) for source in sources or () for part in _parts(source)
    ]


def mixes_train_and_test(source: Source, inputs: list[NamedInput]) -> bool:
    """Whether a folder or glob has brought in a test split along with the training one."""
    parts = [i.part for i in inputs if i.source is source and isinstance(i.part, Part)]
    return len(parts) > 1 and all(
        any(in_split(part, split, source.source or "") for part in parts)
        for split in ("train", "test")
    )


def _parts(source: Source) -> list[Part] | list[Generated] | list[Trials]:
    if source.source is None:
        return [
            Generated(str(source.generator), source.count or _GENERATED_PROBLEMS, source.seed or 0)
        ]
    parts = find_parts(source.source, Wanted(source.split))
    trials = trials_in(source.source, parts)
    return [trials] if trials else parts
