"""What a workspace problem holds beside its request."""

import json
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Self

from corrigo.storage import folders
from corrigo.storage.folders import Files, as_files, from_json
from corrigo.storage.records.problems import Problem
from corrigo.synth.tools.sandbox.shell import ROOT

SOLVE = "solve.sh"
_ENTRIES = ("test.sh", "reward.sh", "check.py")
_TAKEN = re.compile(
    r"/(?:tmp|usr|nix)?|/(?:bin|checker|dev|etc|lib\w*|logs|proc|run|solution|tests)(?:/.*)?"
    r"|/usr/(?:bin|lib\w*|share)(?:/.*)?"
)


@dataclass(frozen=True, kw_only=True)
class WorkspaceTask:
    checker: Files
    files: Files = field(default_factory=dict)
    solution: Files = field(default_factory=dict)
    """solve.sh, with whatever it needs. Empty if there is none."""
    workdir: str = ROOT
    """Where the files lie in the sandbox."""
    rubric: str | None = None

    @property
    def entry(self) -> str:
        """The checker's file that is run: Harbor's, ClawGym's, or a bare check.py."""
        return next(name for name in _ENTRIES if name in self.checker)

    @classmethod
    def from_spec(cls, spec: Mapping[str, Any]) -> Self:
        """Raises ValueError with what is wrong. A bare text stands for check.py or solve.sh."""
        checker = _folder(spec, "checker", "check.py")
        if not any(name in checker for name in _ENTRIES):
            raise ValueError(f"the checker has none of {', '.join(_ENTRIES)}")
        if (solution := _folder(spec, "solution", SOLVE)) and SOLVE not in solution:
            raise ValueError(f"the solution has no {SOLVE}")
        workdir = posixpath.normpath(str(spec.get("workdir") or ROOT))
        if not re.fullmatch(r"(?:/[\w.-]+)+", workdir) or _TAKEN.fullmatch(workdir):
            raise ValueError(f"the sandbox cannot put a workspace at {workdir}")
        rubric = spec.get("rubric") or None
        return cls(
            checker=checker,
            files=_folder(spec, "files", None),
            solution=solution,
            workdir=workdir,
            rubric=json.dumps(rubric, indent=1) if isinstance(rubric, dict | list) else rubric,
        )


def task_of(problem: Problem) -> WorkspaceTask:
    return _parsed(problem.spec or "{}")


@lru_cache(maxsize=64)
def _parsed(spec: str) -> WorkspaceTask:
    return WorkspaceTask.from_spec(json.loads(spec))


def _folder(spec: Mapping[str, Any], column: str, main: str | None) -> Files:
    given = spec.get(column) or {}
    given = {main: given} if main and isinstance(given, str) else given
    try:
        # A table's column of objects has every row's keys, with nulls for those of other rows.
        files = as_files(from_json({name: e for name, e in given.items() if e is not None}))
    except (AttributeError, KeyError, TypeError):
        raise ValueError(f"`{column}` must map each path to the file's text") from None
    if len(files) > folders.MAX_ENTRIES or folders.size(files) > folders.MAX_BYTES:
        limits = f"{folders.MAX_ENTRIES} files or {folders.MAX_BYTES >> 20} MB"
        raise ValueError(f"`{column}` holds more than {limits}")
    return files
