"""The manifest: one small JSON file that says what a version is made of."""

import json
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from corrigo.storage.errors import CorrigoError, UserError

FORMAT = 2


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Shard(_Frozen):
    path: str
    """From the corpus's root. The file's stem is the SHA-256 of its bytes."""
    rows: int
    bytes: int


Shards = dict[str, tuple[Shard, ...]]
"""Shards by table name."""


class Input(_Frozen):
    source: str
    sha256: str


class ModelRevision(_Frozen):
    model: str
    revision: str | None
    fingerprint: str


class Manifest(_Frozen):
    format: int = FORMAT
    number: int
    parent: int | None
    created: str
    build: str
    """The id of the build that made it, as in the `usage` table."""
    package_version: str
    passed: bool = True
    """Whether it passed the recipe's checks. Only a version that did can be `latest`."""
    failed_checks: tuple[str, ...] = ()
    arm: str | None = None
    """The arm of a comparison that it was built for, from nothing. It is then never `latest`."""
    recipe: dict[str, Any]
    inputs: tuple[Input, ...] = ()
    models: dict[str, ModelRevision] = {}
    """By role: policy, teacher."""
    counts: dict[str, int]
    """Rows by table."""
    usage: dict[str, float] = {}
    """The build's total calls, tokens and cost."""
    tables: Shards

    @property
    def name(self) -> str:
        return f"v{self.number}"

    @property
    def can_be_latest(self) -> bool:
        return self.passed and self.arm is None

    def shards(self) -> list[Shard]:
        return [shard for shards in self.tables.values() for shard in shards]


def parse_manifest(data: bytes, where: str) -> Manifest:
    try:
        fields = json.loads(data)
        if fields["format"] > FORMAT:
            raise UserError(
                f"{where} is in corpus format {fields['format']}, written by Corrigo "
                f"{fields.get('package_version')}. This release reads formats up to {FORMAT}. "
                "Upgrade Corrigo."
            )
        datetime.fromisoformat(fields["created"])
        return Manifest.model_validate(fields)
    except (ValueError, KeyError, TypeError, ValidationError) as error:
        raise CorrigoError(f"The manifest {where} is damaged: {error}") from None
