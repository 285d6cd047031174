"""What turns a teacher's `check_` functions into a checker. It uses only the standard library."""

import contextlib
import json
import os
import sys
from pathlib import Path
from typing import Any


def main(lines: list[str], kept: dict[str, str]) -> None:
    """The functions may work the result out from the inputs, so those must be as they were."""
    os.chdir(sys.argv[1])
    scope: dict[str, Any] = {"__name__": "checks"}
    exec("\n".join(lines), scope)
    scores = {}
    for name in [name for name in scope if name.startswith("check_") and callable(scope[name])]:
        try:
            with contextlib.redirect_stdout(sys.stderr):
                intact = all(Path(path).read_text("utf-8") == text for path, text in kept.items())
                scores[name] = float(intact and scope[name]() in (None, True))
        except (Exception, SystemExit) as error:
            scores[f"{name} ({type(error).__name__})"] = 0.0
    print(json.dumps(scores))
