"""Commit: check the draft, and make it a version unless one has its rows already."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from corrigo.pipelines.build import Build
from corrigo.pipelines.checks import CheckResult, run_checks
from corrigo.storage import sql
from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.history import versions
from corrigo.storage.history.commit import commit, differs_from, failed_twin
from corrigo.storage.history.manifest import Manifest
from corrigo.storage.records.accounts import Usage
from corrigo.storage.stores.store import Store

_FUNNEL = "SELECT step, count FROM funnel"
_FAILURES = "SELECT count(*), mode(cause) FROM failures"


class Counts(NamedTuple):
    funnel: dict[str, int]
    failed_requests: int
    commonest_cause: str


@dataclass(frozen=True, kw_only=True)
class Outcome:
    store: Store
    manifest: Manifest
    """The new version, or the one that has these rows already."""
    changed: bool
    usage: dict[str, float]
    """This build's calls, tokens and cost."""
    stopped: str | None
    """Why work was left for the next build, if any was."""
    findings: tuple[CheckResult, ...] = ()
    """What the recipe's checks found."""

    @cached_property
    def counts(self) -> Counts:
        with sql.connect(self.store, self.manifest.tables, f"{_FUNNEL} {_FAILURES}") as database:
            funnel = dict(database.sql(_FUNNEL).fetchall())
            return Counts(funnel, *database.sql(_FAILURES).fetchall()[0])

    @property
    def failed(self) -> list[CheckResult]:
        return [finding for finding in self.findings if not finding.passed]

    @property
    def news(self) -> str:
        version = self.manifest.name
        if self.failed:
            return f"{version} fails its checks"
        return f"Committed {version}" if self.changed else f"Nothing changed since {version}"


class ChecksFailed(CorrigoError):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome, version = outcome, outcome.manifest.name
        if outcome.manifest.passed:
            fate = "Nothing changed since it was committed, so it is still `latest`."
        else:
            fate = f'It is kept, but is not `latest`. To see it: corrigo sql --at {version} "..."'
        lines = [f"{version} fails {len(outcome.failed)} of the recipe's checks:"]
        lines += [f"  {finding}" for finding in outcome.failed]
        if outcome.stopped:
            lines.append(f"The build stopped early: {outcome.stopped}")
        super().__init__("\n".join([*lines, fate]))


def totals(rows: list[Usage]) -> dict[str, float]:
    return {
        column: sum(getattr(row, column) or 0 for row in rows)
        for column in ("calls", "prompt_tokens", "completion_tokens", "reused_calls", "cost")
    }


def commit_build(build: Build) -> Outcome:
    draft, recipe = build.draft, build.recipe
    manifest, changed = draft.parent, differs_from(draft, draft.parent)
    if manifest is None and not changed:
        raise UserError("The recipe's sources hold no problems, so there is nothing to commit.")
    rows = list(build.models.usage(draft.id))
    usage = totals(rows)
    if changed:
        draft.add(rows)
        draft.add(build.models.uncommitted_usage())
    findings = run_checks(draft.store, draft.shards, recipe.checks, recipe.tag)
    passed = all(finding.passed for finding in findings)
    if changed and not passed and (twin := failed_twin(draft)):
        manifest, changed = twin, False
    if changed:
        manifest = commit(
            draft,
            recipe=recipe.model_dump(mode="json", by_alias=True),
            inputs=build.inputs,
            models=build.models.revisions(),
            usage=usage,
            failed_checks=[str(finding) for finding in findings if not finding.passed],
        )
    assert manifest is not None
    outcome = Outcome(
        store=draft.store,
        manifest=manifest,
        changed=changed,
        usage=usage,
        stopped=build.stopped,
        findings=tuple(findings),
    )
    if not passed:
        raise ChecksFailed(outcome)
    # A build that changed nothing must not pull the tag back from one that committed meanwhile.
    if recipe.tag and (changed or versions.latest(draft.store) == manifest):
        versions.set_tag(draft.store, recipe.tag, manifest.number)
    return outcome
