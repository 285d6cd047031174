"""What the server benchmarks share: replayed solutions, a Prefect server, and builds."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from benchmarks.harness import CORRIGO
from corrigo.synth.engines.server.health_check import fetch

_SOLVERS = ("6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification")
_TABLES = ("problems", "attempts", "diagnoses", "corrections", "variants", "decisions", "failures")
MODELS = [{"id": "replay"}]


class Replay:
    """GPT-3's four solutions to each GSM8K test problem. A prompt starts with the question."""

    def __init__(self, data: Path) -> None:
        path = data / "gsm8k_model_solutions" / "example_model_solutions.jsonl"
        rows = map(json.loads, path.read_text().splitlines())
        self._solutions = {r["question"][:100]: [r[s]["solution"] for s in _SOLVERS] for r in rows}
        self._short = [question for question in self._solutions if len(question) < 100]
        self._asked: Counter[str] = Counter()

    def in_turn(self, call: Any) -> str:
        """Four calls for a question get its four solutions, whatever else they send."""
        question = self._question(call)
        self._asked[question] += 1
        return self._solution(question, self._asked[question])

    def by_seed(self, call: Any) -> str:
        """The same request always gets the same solution."""
        return self._solution(self._question(call), call.body["seed"])

    def _question(self, call: Any) -> str:
        start = str(call.prompt or "")[:100]
        if start in self._solutions:
            return start
        return next((question for question in self._short if start.startswith(question)), "")

    def _solution(self, question: str, number: int) -> str:
        return str(self._solutions[question][number % 4]) if question else "A: 0"


def gsm8k(data: Path) -> Path:
    return (data / "gsm8k" / "test.jsonl").absolute()


@contextmanager
def prefect_up() -> Iterator[dict[str, str]]:
    """Run `prefect server start`, and give the environment that points a build at it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    with tempfile.TemporaryDirectory() as home:
        environment = {
            "PREFECT_HOME": home,
            "PREFECT_API_URL": f"http://127.0.0.1:{port}/api",
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "DO_NOT_TRACK": "1",
        }
        prefect = Path(sys.executable).with_name("prefect")
        server = subprocess.Popen(
            [prefect, "server", "start", "--host", "127.0.0.1", "--port", port, "--no-ui"],
            env={**os.environ, **environment},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            while not _answers(f"{environment['PREFECT_API_URL']}/health"):
                if server.poll() is not None:
                    raise RuntimeError("`prefect server start` failed")
                time.sleep(0.2)
            yield environment
        finally:
            server.terminate()
            server.wait()


def _answers(url: str) -> bool:
    with suppress(OSError):
        return fetch(url, None, 5)[0] == 200
    return False


def build_command(
    folder: Path, problems: Path, url: str, slots: int = 256, **sections: object
) -> list[str]:
    """A build of four samples a problem, into `folder / "corpus"`."""
    recipe = {
        "problems": str(problems),
        "policy": {"engine": "openai", "model": "replay", "base_url": url, "concurrency": slots},
        "generate": {"samples": 4},
        **sections,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "recipe.yaml").write_text(json.dumps(recipe))
    return [CORRIGO, "build", str(folder / "recipe.yaml"), "--corpus", str(folder / "corpus")]


def query(folder: Path, sql: str) -> list[tuple[Any, ...]]:
    from corrigo.storage import sql as storage_sql
    from corrigo.storage.history import versions
    from corrigo.storage.stores.store import open_store

    store = open_store(folder / "corpus")
    with storage_sql.connect(store, versions.resolve(store, "latest").tables, sql) as database:
        return database.sql(sql).fetchall()


def checksums(folder: Path) -> list[Any]:
    """Equal for two builds that made the same rows."""
    return [query(folder, f"SELECT count(*), sum(hash(t)) FROM {name} AS t") for name in _TABLES]
