"""Builds of small sums against a server whose reply depends only on the request."""

import asyncio
import json
import os
import re
import subprocess

import corrigo
from tests.support.services import BIN, PATIENCE

TABLES = ("problems", "attempts", "diagnoses", "corrections", "decisions", "failures", "ledger")
STAGES = {"diagnose": {"locate": ["arithmetic"]}, "correct": {"methods": ["exact_fix"]}}


def write_sums(path, numbers):
    rows = ({"question": f"What is {n} + 7?", "answer": str(n + 7)} for n in numbers)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def asked(call):
    """The first number of the sum, or 0 for a probe."""
    match = re.search(r"What is (\d+) ", call.prompt or "")
    return int(match[1]) if match else 0


def answer(call):
    n = asked(call)
    total = n + 7 + call.body.get("seed", 0) % 2
    return f"We add the two numbers.\n{n} + 7 = {total}.\nThe answer is \\boxed{{{total}}}."


class Gate:
    """A script that answers so many calls and holds the rest until it is opened."""

    def __init__(self, calls):
        self.left, self.held = calls, 0

    def open(self):
        self.left = float("inf")

    async def __call__(self, call):
        self.held += self.left <= 0
        while self.left <= 0:
            await asyncio.sleep(0.02)
        self.left -= 1
        return answer(call)


def write_recipe(folder, url, **sections):
    policy = {"model": "sums", "revision": "1", "base_url": url, "concurrency": 8}
    recipe = {
        "problems": "problems*.jsonl",
        "generate": {"samples": 2},
        **sections,
        "policy": {**policy, **sections.get("policy", {})} if url else sections["policy"],
    }
    (folder / "recipe.yaml").write_text(json.dumps(recipe))
    return folder / "recipe.yaml"


def command(*words):
    return [str(word) for word in (BIN / "corrigo", *words)]


def run(*words, status=0, **environment):
    done = subprocess.run(
        command(*words),
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout + done.stderr


def rows(corpus):
    opened = corrigo.open(corpus)
    return {table: opened.sql(f"FROM {table} ORDER BY ALL").rows() for table in TABLES}


def value(corpus, query):
    return corrigo.open(corpus).sql(query).item()
