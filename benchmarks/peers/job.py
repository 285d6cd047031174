"""The job that each peer does: sample each GSM8K problem four times and mark the samples."""

import json
import sys
from pathlib import Path
from typing import Any

SAMPLES, CONCURRENCY, MAX_TOKENS = 4, 256, 1024


def job() -> tuple[list[dict[str, Any]], str, Path]:
    """The problems, the server's URL and a folder to work in, from the command line."""
    problems, url, folder = sys.argv[1:]
    return [json.loads(line) for line in Path(problems).read_text().splitlines()], url, Path(folder)


def is_correct(answer: str, response: str) -> bool:
    """The cheapest check that works on these solutions, so that no peer pays for a verifier."""
    gold, given = answer.rpartition("####")[2], response.rpartition("A:")[2]
    return gold.strip().replace(",", "") == given.strip().replace(",", "")


def report(folder: Path, verdicts: list[bool]) -> None:
    (folder / "result.json").write_text(json.dumps([len(verdicts), sum(verdicts)]))
