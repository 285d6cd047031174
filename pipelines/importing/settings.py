"""How a recipe names its input files."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from corrigo.storage.settings import Location, Settings


class Columns(Settings):
    """Which column holds what, where the usual names do not settle it.

    `a.b` reaches into a nested field, and `a.0` into a list. `null` says that there is none.
    """

    question: str | tuple[str, ...] | None = None
    """The question, as text or chat messages. Several columns are joined as sentences."""
    answer: str | None = None
    """The gold answer, or a solution that ends in it."""
    reference: str | None = None
    """A worked solution."""
    options: str | tuple[str, ...] | None = None
    """The choices of a multiple-choice question: one column that lists them, or one for each."""
    response: str | tuple[str, ...] | None = None
    """Attempts: a text, a list of texts, or chat messages. Each column named gives attempts."""
    steps: str | None = None
    """Attempts: the response as a list of steps, which are kept as given."""
    system: str | None = None
    """Attempts: the system message."""
    model: str | None = None
    """Attempts: the name of the model that wrote them."""
    finish_reason: str | None = None
    """Attempts: why generation ended."""


class Source(Settings):
    """Files, a dataset or a generator. A bare path stands for `{source: PATH}`."""

    source: Location | None = None
    """A file, glob, folder, saved dataset or `hf://owner/name` (`hf://owner/name:config`)."""
    columns: dict[str, Any] = {}
    """The column mapping, where the usual names do not settle it."""
    split: str | None = None
    """Which split of a dataset. It is needed only if there are several and none is `train`."""
    model: str | None = None
    """Attempts: the model that wrote them, where no column says."""
    generator: Literal["word_problems"] | None = None
    """Make problems in place of reading them."""
    count: int = Field(100, ge=1)
    """How many problems the generator makes."""
    seed: int = 0
    """The generator's seed."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_bare_path(cls, value: Any) -> Any:
        return value if isinstance(value, dict | Source) else {"source": str(value)}

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if (self.source is None) == (self.generator is None):
            raise ValueError("give either `source:` (a path) or `generator:`")
        return self


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Sources = Annotated[tuple[Source, ...], BeforeValidator(_listed), Field(min_length=1)]


class ImportSettings(Settings):
    """How input files are read."""

    max_bad_share: float = Field(0.1, ge=0, le=1)
    """The build stops if more than this share of a source's rows have to be set aside."""
