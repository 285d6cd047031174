"""A checker for files whose right content is known. It uses only the standard library."""

import csv
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

# The workspace's code runs in a process of its own, which is told no expected value.
_CALLER = """
import json, runpy, sys
function = runpy.run_path(sys.argv[1])[sys.argv[2]]
print("\\n" + json.dumps([function(*arguments) for arguments in json.loads(sys.argv[3])]))
"""


def lines(text: str) -> list[str]:
    return [line.strip() for line in text.strip().splitlines()]


def table(text: str) -> list[list[str]]:
    return [[cell.strip() for cell in row] for row in csv.reader(lines(text))]


def value(text: str) -> str:
    """As text, so that `true` is not 1."""
    return json.dumps(json.loads(text), sort_keys=True)


def returns(path: Path, name: str, calls: list[Any], results: list[Any]) -> bool:
    command = [sys.executable, "-B", "-c", _CALLER, str(path), name, json.dumps(calls)]
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=20)
    return bool(json.loads(done.stdout.splitlines()[-1]) == results)


def holds(path: Path, how: str, wanted: Any) -> bool:
    readings: dict[str, Callable[[str], object]] = {"lines": lines, "table": table, "json": value}
    try:
        if path.is_symlink():
            return False
        if how == "absent":
            return not path.exists()
        if how == "returns":
            return path.is_file() and returns(path, *wanted)
        return path.is_file() and readings[how](path.read_text("utf-8")) == readings[how](wanted)
    except Exception:
        return False


def main(checks: dict[str, list[Any]], kept: list[Any]) -> None:
    """Each check is worth one mark. Harm to a file that was to be left alone forfeits them all."""
    workspace = Path(sys.argv[1])

    def met(conditions: list[Any]) -> bool:
        return all(holds(workspace / path, how, wanted) for path, how, wanted in conditions)

    print(json.dumps({name: float(met([*check, *kept])) for name, check in checks.items()}))
