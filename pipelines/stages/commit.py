"""Commit: make the draft a version, unless its rows are those of the latest one."""

from dataclasses import dataclass

from corrigo.pipelines.build import Build
from corrigo.storage.commit import commit, differs_from_parent
from corrigo.storage.errors import UserError
from corrigo.storage.manifest import Manifest


@dataclass(frozen=True, kw_only=True)
class Outcome:
    manifest: Manifest
    """The new version, or the latest one if nothing changed."""
    changed: bool
    usage: dict[str, float]
    """This build's calls, tokens and cost."""
    stopped: str | None
    """Why work was left for the next build, if any was."""


def commit_build(build: Build) -> Outcome:
    draft = build.draft
    rows = list(build.models.usage(draft.id))
    usage = {
        column: sum(getattr(row, column) or 0 for row in rows)
        for column in ("calls", "prompt_tokens", "completion_tokens", "reused_calls", "cost")
    }
    manifest, changed = draft.parent, differs_from_parent(draft)
    if changed:
        draft.add([*rows, *build.models.uncommitted_usage()])
        manifest = commit(
            draft,
            recipe=build.recipe.model_dump(mode="json", by_alias=True),
            inputs=build.inputs,
            models=build.models.revisions(),
            usage=usage,
        )
    if manifest is None:
        raise UserError("The recipe's sources hold no problems, so there is nothing to commit.")
    return Outcome(manifest=manifest, changed=changed, usage=usage, stopped=build.stopped)
