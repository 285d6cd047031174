"""One check, in the working folder."""

import json
import sys
import traceback
from pathlib import Path

from corrigo.pipelines.gpu_check.outcome import Failed, Skipped
from corrigo.pipelines.gpu_check.running import check_named


def run(name: str, folder: Path) -> tuple[str, str]:
    """Its status, and the reason for that."""
    try:
        return "passed", check_named(name)(folder)
    except Skipped as reason:
        return "skipped", str(reason)
    except Failed as reason:
        return "failed", str(reason)
    except Exception as error:
        traceback.print_exc()
        # The failure of another process comes with the end of its log.
        first, *log = f"{type(error).__name__}: {error}".strip().splitlines()
        return "failed", "\n    ".join([first, *map(str.strip, log[-3:])])


if __name__ == "__main__":
    Path("outcome.json").write_text(json.dumps(run(sys.argv[1], Path.cwd())))
