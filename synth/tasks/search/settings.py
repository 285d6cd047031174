"""What `task.passages` names, and how it is searched."""

import functools
import os
import re
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from corrigo.storage.ids import digest
from corrigo.storage.settings import Settings, beside_recipe
from corrigo.synth.embeddings import EmbeddingSettings
from corrigo.synth.plugins import function_version

if TYPE_CHECKING:
    from corrigo.storage.readers.locations import Part

_FUNCTION = re.compile(r"[\w.]+:\w+")
_SERVER = re.compile(r"https?://.+")


def _placed(source: str, info: ValidationInfo) -> str:
    if not source.strip():
        raise ValueError("the path is empty")
    return source if _FUNCTION.fullmatch(source) else beside_recipe(source, info)


class PassageSettings(Settings):
    """What the `search` tool searches. A bare path, or a list, stands for `{source: ...}`."""

    source: tuple[Annotated[str, AfterValidator(_placed)], ...] = ()
    """Files, globs, folders or `hf://` datasets. Or the URL of a retrieval server in Search-R1's
    protocol, or your own `module:function` of a query. Without one, each problem is searched in
    the passages that it carries."""
    results: int = Field(3, ge=1, le=100)
    """How many passages a search gives. They share `tools.output_characters`."""
    embeddings: EmbeddingSettings | None = None
    """Search by meaning too, with this model, and fuse that ranking with BM25's."""
    condense: bool = False
    """Whether the teacher cuts each search's results down to what bears on the query."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_bare_path(cls, value: Any) -> Any:
        return {"source": value} if isinstance(value, str | os.PathLike | list | tuple) else value

    @field_validator("source", mode="before")
    @classmethod
    def _one_or_many(cls, sources: Any) -> Any:
        listed = sources if isinstance(sources, list | tuple) else [sources]
        return [os.fspath(one) if isinstance(one, os.PathLike) else one for one in listed]

    @model_validator(mode="after")
    def _is_files_or_one_service(self) -> Self:
        if (self.server or self.function) and (self.source[1:] or self.embeddings):
            raise ValueError(
                "a server or a function does its own searching, so it takes no other source "
                "and no `embeddings`"
            )
        return self

    @property
    def server(self) -> str | None:
        return next(filter(_SERVER.fullmatch, self.source), None)

    @property
    def function(self) -> str | None:
        return next(filter(_FUNCTION.fullmatch, self.source), None)

    def parts(self) -> list["Part"]:
        # Every command loads the settings, and few of them need the readers.
        from corrigo.storage.readers.locations import find_parts
        from corrigo.storage.readers.splits import Wanted

        sources = () if self.server or self.function else self.source
        return [part for source in sources for part in find_parts(source, Wanted())]

    def contents(self) -> str:
        """A hash of what is searched. Files go by their bytes, wherever they lie."""
        stamped = (
            (part, tuple((s.st_size, s.st_mtime_ns) for s in map(os.stat, part.files)))
            for part in self.parts()
        )
        service = function_version(self.function) if self.function else self.server
        return digest(service, [_hash(*pair) for pair in stamped])

    def identity(self) -> str:
        """A hash of all that decides a search's results."""
        return digest(self.contents(), self.model_dump(mode="json", exclude={"source"}))


@functools.cache
def _hash(part: "Part", stamps: object) -> str:
    """Each rollout asks, so a file is read again only when its `stamps` change."""
    return part.sha256() or part.name
