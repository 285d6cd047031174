"""Read a checker's output. Exported tasks carry this file, so it imports nothing of ours."""

import json
import sys
from statistics import fmean


def read_scores(output: str, prefers: str | None = None) -> tuple[float, dict[str, float]]:
    """The last number printed, or the mean of the last JSON object's scores, and those scores.

    Raises ValueError, worded to follow "the checker".
    """
    lines = output.strip().splitlines()
    opening = max((n for n, line in enumerate(lines) if line.startswith("{")), default=0)
    for text in ("".join(lines[-1:]), "\n".join(lines[opening:])):
        try:
            given = json.loads(text) if text.lstrip().startswith("{") else float(text)
        except (ValueError, RecursionError):
            continue
        parts = given if isinstance(given, dict) else {}
        scores = [parts[prefers]] if prefers in parts else list(parts.values()) or [given]
        if all(isinstance(score, int | float) and 0 <= score <= 1 for score in scores):
            return fmean(scores), {} if prefers in parts else parts
        raise ValueError(f"gave a score that is no number from 0 to 1: {text[:200]}")
    raise ValueError(f"printed no score: {lines[-1][:200]}" if lines else "printed no score")


if __name__ == "__main__":
    print(read_scores(sys.stdin.read())[0])
