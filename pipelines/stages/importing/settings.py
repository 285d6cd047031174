"""How a recipe names its input files."""

import os
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from corrigo.storage.errors import did_you_mean
from corrigo.storage.settings import Location, Settings

ROLES = (
    *("question", "answer", "reference", "options"),
    *("response", "steps", "thinking", "system", "model", "revision", "finish_reason"),
    *("tools", "reward", "task_id"),
)
_MAY_BE_SEVERAL = ("question", "options", "response")


class Source(Settings):
    """Files, a dataset or a generator. A bare path stands for `{source: PATH}`."""

    source: Location | None = None
    """A file, glob, folder, saved dataset or `hf://owner/name`."""
    columns: dict[str, str | tuple[str, ...] | None] = {}
    """Which column holds the `question`, `answer`, `reference` or `options`, and for attempts the
    `response`, `steps`, `thinking`, `system`, `model`, `revision`, `finish_reason`, `tools`,
    `reward` or `task_id`, where the usual names do not settle it. `a.b` reaches into a nested
    field, and `null` says that there is none."""
    split: str | None = None
    """The split of a dataset, the sheet of a workbook, or the files of a folder that have this
    word in their names. Of a dataset's several splits, `train` is read unless this says another."""
    model: str | None = None
    """For attempts: the model that wrote them."""
    generator: (
        Literal["word_problems", "multihop", "functions", "file_tasks", "teacher_tasks"] | None
    ) = None
    """Make problems in place of reading them. `multihop` is for `task.kind: search`, `functions`
    for `code`, and `file_tasks` for `workspace`. `teacher_tasks` has the teacher write those."""
    count: int | None = Field(None, ge=1)
    """How many problems the generator makes. The default is 100."""
    seed: int | None = None
    """The generator's seed. The default is 0."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_bare_path(cls, value: Any) -> Any:
        fields = {"source": value} if isinstance(value, str | os.PathLike) else value
        if isinstance(fields, dict) and isinstance(fields.get("source"), os.PathLike):
            return {**fields, "source": os.fspath(fields["source"])}
        if isinstance(fields, dict) and fields.get("source") == "":
            raise ValueError("the path is empty")
        return fields

    @field_validator("columns", mode="before")
    @classmethod
    def _has_known_roles(cls, columns: Any) -> Any:
        for role, names in columns.items() if isinstance(columns, dict) else ():
            if role not in ROLES and names in ROLES:
                raise ValueError(f"what a column holds comes first: write `{names}: {role}`")
            if role not in ROLES:
                hint = did_you_mean("reference" if role == "solution" else str(role), ROLES)
                raise ValueError(f"`{role}` is not something that a column can hold. {hint}")
            if isinstance(names, list | tuple) and not (names and role in _MAY_BE_SEVERAL):
                raise ValueError(f"`{role}` takes the name of one column")
            if role == "question" and names is None:
                raise ValueError("`question` needs the name of a column")
        return columns

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if (self.source is None) == (self.generator is None):
            raise ValueError("give either `source:`, a path, or `generator: word_problems`")
        if self.generator is None and (self.count, self.seed) != (None, None):
            raise ValueError("`count` and `seed` are for a generator. To read fewer, set `limit`")
        return self


def _one_path_each(value: Any) -> list[Any]:
    sources = []
    for item in value if isinstance(value, list | tuple) else [value]:
        if isinstance(item, dict) and isinstance(item.get("source"), list):
            sources += [{**item, "source": path} for path in item["source"]]
        else:
            sources.append(item)
    return sources


Sources = Annotated[tuple[Source, ...], BeforeValidator(_one_path_each), Field(min_length=1)]


class ImportSettings(Settings):
    """How input files are read."""

    max_bad_share: float = Field(0.2, ge=0, le=1)
    """The build stops if more than this share of a file's rows have to be set aside."""
