"""A recipe's `checks`: SQL conditions that a version must meet to become `latest`."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any

import duckdb
from pydantic import BeforeValidator

from corrigo.storage.errors import UserError
from corrigo.storage.history import versions
from corrigo.storage.history.manifest import Manifest, Shards
from corrigo.storage.sql.query import query_result
from corrigo.storage.stores.store import Store

_QUERY = re.compile(r"(\s|--.*\n)*(select|from|with)\b", re.I)


def _named(checks: Any) -> Any:
    """A check without a name goes by its text."""
    checks = [checks] if isinstance(checks, str) else checks
    if isinstance(checks, list):
        if not all(isinstance(check, str) for check in checks):
            raise ValueError("give a list of SQL conditions, or a `name: condition` line for each")
        return {" ".join(check.split()): check for check in checks}
    return {} if checks is None else checks


Checks = Annotated[dict[str, str], BeforeValidator(_named)]


@dataclass(frozen=True)
class CheckResult:
    check: str
    passed: bool
    detail: str = ""
    """The query's other columns, or why it has no answer."""

    def __str__(self) -> str:
        return f"{self.check} ({self.detail})" if self.detail else self.check


def validate_checks(store: Store, checks: Checks, tag: str | None) -> None:
    """Refuse SQL that could never run, before a token is spent."""
    absent = _yet_to_come(store, tag) if checks else []
    for name, condition in checks.items():
        try:
            query = _query(condition, absent)
            with query_result(store, _holding({}), query) as result:
                kind = str(result.types[0])
            if kind != "BOOLEAN":
                raise UserError(
                    f"it gives a {kind}, not true or false. Write it as a comparison, such as "
                    "`SELECT count(*) >= 1000 FROM sft`."
                )
        except UserError as error:
            raise UserError(f"The recipe's check `{name}`: {error}") from None


def run_checks(store: Store, tables: Shards, checks: Checks, tag: str | None) -> list[CheckResult]:
    absent = _yet_to_come(store, tag) if checks else []
    findings = []
    for name, condition in checks.items():
        if _query(condition, absent) != _query(condition, []):
            findings.append(CheckResult(name, True, "skipped: no earlier version to compare with"))
            continue
        with query_result(store, _holding(tables), _query(condition, [])) as result:
            try:
                findings.append(_judge(name, result))
            except duckdb.DataError as error:
                findings.append(CheckResult(name, False, str(error).splitlines()[0]))
    return findings


def _judge(name: str, result: duckdb.DuckDBPyRelation) -> CheckResult:
    """Every row must be true. A null or an empty result shows nothing, and so fails."""
    worst = result.order("#1 ASC NULLS FIRST").limit(1).fetchall()
    if not worst:
        return CheckResult(name, False, "its query gave no rows")
    verdict, *values = worst[0]
    shown = [
        f"{column} = {f'{value:.6g}' if isinstance(value, float) else value!s:.80}"
        for column, value in zip(result.columns[1:], values, strict=True)
    ]
    return CheckResult(
        name, verdict is True, ", ".join(["it gave null"] * (verdict is None) + shown)
    )


def _yet_to_come(store: Store, tag: str | None) -> list[str]:
    """The names of versions that a check may use and that only a passing build will make."""
    names = [] if versions.latest(store) else ["latest"]
    return [*names, tag] if tag and tag not in versions.tags(store) else names


def _query(condition: str, absent: list[str]) -> str:
    """The check as a query, in which the new version stands in for the absent ones."""
    for name in map(re.escape, absent):
        condition = re.sub(rf"""('[^']*')|(?:"{name}"|\b{name})\s*\.""", r"\1", condition)
    return condition if _QUERY.match(condition) else f"SELECT {condition}"


def _holding(tables: Shards) -> Manifest:
    return Manifest(
        number=0,
        parent=None,
        created=datetime.now(UTC).isoformat(),
        build="",
        package_version="",
        recipe={},
        counts={},
        tables=tables,
    )
