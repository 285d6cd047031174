"""Declare a table once, as a frozen dataclass. Its schema and SQL comments derive from that."""

import dataclasses
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, NewType, TypeVar

Json = NewType("Json", str)
"""Text that holds a JSON value. SQL sees it as a JSON column."""

_R = TypeVar("_R", bound=type)
_SQL_SCALARS = {bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE", str: "VARCHAR"}


@dataclass(frozen=True)
class Column:
    """`kind` is a scalar type, `Json`, an enum of strings, a dataclass or a tuple of those."""

    name: str
    kind: Any
    comment: str
    is_added: bool = False
    """Whether shards of an earlier format lack it."""

    @property
    def sql_type(self) -> str:
        return _sql_type(self.kind)


@dataclass(frozen=True)
class Table:
    name: str
    record: type
    comment: str
    columns: tuple[Column, ...]
    key: str | None
    """The column that identifies a row. A new row replaces an older one with the same key."""
    bookkeeping: bool
    """Whether a change to this table alone is too little to make a new version."""

    def load(self, row: dict[str, Any]) -> Any:
        """Make a record from a row that SQL gave. Other keys in the row are ignored."""
        held = (c for c in self.columns if not c.is_added or c.name in row)
        return self.record(**{c.name: _load(c.kind, row[c.name]) for c in held})


TABLES: dict[str, Table] = {}
_BY_RECORD: dict[type, Table] = {}


def table(name: str, *, key: str | None = None, bookkeeping: bool = False) -> Callable[[_R], _R]:
    """Register a dataclass as a table. Each field is `Annotated[type, "what it holds"]`."""

    def register(record: _R) -> _R:
        comment = " ".join((record.__doc__ or "").split())
        TABLES[name] = _BY_RECORD[record] = Table(
            name, record, comment, columns_of(record), key, bookkeeping
        )
        return record

    return register


def added() -> Any:
    """The default of a column that older shards lack. It reads as null from those."""
    return dataclasses.field(default=None, metadata={"added": True})


def table_of(record: type) -> Table:
    return _BY_RECORD[record]


_T = TypeVar("_T")


def load(record: type[_T], row: dict[str, Any]) -> _T:
    """Make a `record` from a row of its table."""
    return typing.cast(_T, _BY_RECORD[record].load(row))


_COLUMNS: dict[type, tuple[Column, ...]] = {}


def columns_of(record: type) -> tuple[Column, ...]:
    if record not in _COLUMNS:
        _COLUMNS[record] = tuple(map(_column, dataclasses.fields(record)))
    return _COLUMNS[record]


def element_of(kind: Any) -> Any:
    """The `X` of `tuple[X, ...]`, or None for any other kind."""
    return kind.__args__[0] if isinstance(kind, types.GenericAlias) else None


def scalar_of(kind: Any) -> type:
    """The plain type in which a scalar kind is stored."""
    return str if kind is Json else next(t for t in _SQL_SCALARS if issubclass(kind, t))


def _column(field: "dataclasses.Field[Any]") -> Column:
    name, hint = field.name, field.type
    if typing.get_origin(hint) is not Annotated:
        raise TypeError(f"column `{name}` needs a description: Annotated[type, '...']")
    kind, comment = typing.get_args(hint)
    if typing.get_origin(kind) in (typing.Union, types.UnionType):
        (kind,) = (option for option in typing.get_args(kind) if option is not types.NoneType)
    return Column(name, kind, comment, "added" in field.metadata)


def _sql_type(kind: Any) -> str:
    if kind is Json:
        return "JSON"
    if element := element_of(kind):
        return f"{_sql_type(element)}[]"
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        members = ", ".join(f'"{c.name}" {c.sql_type}' for c in columns_of(kind))
        return f"STRUCT({members})"
    return _SQL_SCALARS[scalar_of(kind)]


def _load(kind: Any, value: Any) -> Any:
    if value is None or kind in _SQL_SCALARS or kind is Json:
        return value
    if element := element_of(kind):
        return tuple(value) if element is str else tuple(_load(element, v) for v in value)
    if isinstance(value, dict):
        return kind(**{c.name: _load(c.kind, value[c.name]) for c in columns_of(kind)})
    return kind(value)
