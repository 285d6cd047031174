"""How often the `evidence` locator names the first wrong turn of a workspace trace.

`workspace_labels.jsonl` holds the calls of granite-4.0-350m's wrong traces on generated tasks. The
label, which is a model's, is the first turn whose mistake is never made good. The part `tuning` was
looked at while the rules were written, and the part `held out` was not.
"""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from benchmarks.harness import print_table
from corrigo.storage.records.segments import Role
from corrigo.synth.diagnosis.calibration import TRUSTED
from corrigo.synth.tasks.episode import NO_CALLS_LEFT
from corrigo.synth.tasks.trace import Exchange, reply
from corrigo.synth.tasks.workspace.locate import first_wrong_turn
from corrigo.synth.tasks.workspace.record import WorkspaceTask
from corrigo.synth.tasks.workspace.synthesis.file_tasks import file_tasks
from corrigo.synth.tasks.workspace.tools import Workspaces
from corrigo.synth.tools.settings import ToolSettings

LABELS = Path(__file__).with_name("workspace_labels.jsonl")


def trace_of(row: dict[str, Any]) -> list[Exchange]:
    """The locator runs the calls again, so no output is needed."""
    outputs = iter([""] * row["max_calls"])
    trace = [
        Exchange(
            "".join(f"<tool_call>{json.dumps(call)}</tool_call>" for call in calls),
            tuple(reply(next(outputs, NO_CALLS_LEFT), Role.TOOL) for _ in calls),
        )
        for calls in row["turns"]
    ]
    return [*trace, Exchange("")]


def main() -> None:
    workspaces = Workspaces(ToolSettings(), None)
    kinds: dict[str, list[bool]] = defaultdict(list)
    parts: dict[str, list[tuple[bool, bool, bool]]] = defaultdict(list)
    for row in map(json.loads, LABELS.read_text().splitlines()):
        made = next(task for task in file_tasks(16) if task.request == row["request"])
        task = WorkspaceTask.from_spec(made.row(""))
        finding = first_wrong_turn(workspaces, task, made.request, trace_of(row))
        assert finding is not None, row
        right = finding.step == row["label"]
        if row["part"] == "tuning":
            kinds[finding.kind].append(right)
        parts[row["part"]].append((right, finding.confidence >= TRUSTED, row["label"] == 0))
    print_table(
        [
            {
                "Part": part,
                "Traces": len(found),
                "Right": sum(right for right, _, _ in found),
                "Right by always naming turn 0": sum(first for _, _, first in found),
                "Trusted": sum(trusted for _, trusted, _ in found),
                "Trusted and right": sum(right and trusted for right, trusted, _ in found),
            }
            for part, found in parts.items()
        ]
    )
    print("RECORD =", {kind: (sum(hits), len(hits)) for kind, hits in sorted(kinds.items())})


if __name__ == "__main__":
    main()
