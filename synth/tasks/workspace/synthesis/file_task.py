"""A task that has been made, whichever way."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from corrigo.storage.readers.rows import Fields
from corrigo.storage.readers.task_folders import task_row


@dataclass(frozen=True)
class FileTask:
    request: str
    files: Mapping[str, str]
    """The inputs, by their paths in the workspace."""
    checker: str
    solution: str
    """A script that bash runs in the workspace."""
    meta: Mapping[str, object] = field(default_factory=dict)

    def row(self, name: str) -> Fields:
        """As if read from a ClawGym folder. Raises ValueError for a path that leads out of it."""
        folder = {
            "data_entry.json": json.dumps({"user_query": self.request, "metadata": self.meta}),
            **{f"input_files/{path}": text for path, text in self.files.items()},
            "reward/check.py": self.checker,
            "solution/solve.sh": self.solution,
        }
        return task_row(folder, name)
