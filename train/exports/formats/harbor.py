"""The format `harbor`: a folder for each workspace task. Other RL frameworks read it too."""

import json
import re
import sys
from functools import cache
from importlib import metadata, resources

import pyarrow as pa

from corrigo.storage.errors import UserError
from corrigo.storage.folders import PROGRAM, File, Files, as_files, to_json
from corrigo.synth.tasks.workspace.record import WorkspaceTask
from corrigo.train.examples import LeftOut
from corrigo.train.exports.formats.format import Format, Kept, Row
from corrigo.train.exports.target import Target

_USES = re.compile(r"\bfrom (\w+)[\w.]* import .*|\bimport ([\w., ]+)| -m (\w+)|\b(pytest)\b")
_CONFIG = """schema_version = "1.4"

[metadata]
corrigo_problem_id = "{id}"

[environment]
workdir = "{workdir}"
"""
_TEST = """#!/bin/bash
set -o pipefail
mkdir -p /logs/verifier
cd {workdir}
# A link that leads outside could name the checker's own answers.
find . -type l -exec bash -c 'for link; do
    [[ $(realpath -m "$link")/ == {workdir}/* && $(realpath -m "$link")/ != {workdir}/reward/* ]] ||
        ln -sfn /nowhere "$link"
done' - {{}} +
score=$({run} | python3 /tests/corrigo_scores.py) || score=0
echo "$score" > /logs/verifier/reward.txt
"""
_RUNS = {
    "check.py": "python3 /tests/check.py {workdir}",
    "reward.sh": "rm -rf reward && cp -r /tests reward && bash reward/reward.sh",
}


def harbor_folder(problem_id: str, question: str, task: WorkspaceTask) -> Files:
    tests = dict(task.checker)
    if task.entry != "test.sh":
        script = _TEST.format(workdir=task.workdir, run=_RUNS[task.entry].format(**vars(task)))
        reader = resources.files("corrigo.synth.tasks.workspace").joinpath("scores.py")
        tests |= {"test.sh": File(script.encode(), PROGRAM)}
        tests |= {"corrigo_scores.py": File(reader.read_bytes())}
    parts = {"environment/files": task.files, "tests": tests, "solution": task.solution}
    return as_files(
        {
            "instruction.md": f"{question}\n",
            "task.toml": _CONFIG.format(id=problem_id, workdir=task.workdir),
            "environment/Dockerfile": _dockerfile(task),
            **{f"{top}/{name}": f for top, files in parts.items() for name, f in files.items()},
        }
    )


def _dockerfile(task: WorkspaceTask) -> str:
    """With the packages that the task's Python found installed when it was proven."""
    everything = [*task.files.items(), *task.checker.items(), *task.solution.items()]
    scripts = (file.text for name, file in everything if name.endswith((".py", ".sh")))
    own = {part.removesuffix(".py") for name, _ in everything for part in name.split("/")}
    used = " ".join("".join(groups) for text in scripts for groups in _USES.findall(text))
    modules = {*re.findall(r"(?<![\w.])\w+", used)} - own
    needed = sorted({_installed()[name][0] for name in modules & _installed().keys()})
    pins = " ".join(f"{name}=={metadata.version(name).partition('+')[0]}" for name in needed)
    lines = [
        f"FROM python:3.{sys.version_info.minor}-slim",
        pins and f"RUN pip install --no-cache-dir {pins}",
        f"WORKDIR {task.workdir}",
        task.files and "COPY files/ .",
    ]
    return "".join(f"{line}\n" for line in lines if line)


@cache
def _installed() -> dict[str, list[str]]:
    found = metadata.packages_distributions().items()
    return {name: packages for name, packages in found if name not in sys.stdlib_module_names}


def _convert(row: Row, target: Target) -> Kept | LeftOut:
    if target.task.kind != "workspace":
        raise UserError("The format `harbor` is for a corpus whose `task.kind` is `workspace`.")
    try:
        task = WorkspaceTask.from_spec(json.loads(json.loads(row["problem_json"])["spec"] or "{}"))
    except ValueError as fault:
        return LeftOut(str(fault))
    folder = harbor_folder(row["problem_id"], row["question"], task)
    change = (
        "the rubric is left out, so the checker alone gives the reward" if task.rubric else None
    )
    return Kept({"name": row["problem_id"], "files": json.dumps(to_json(folder))}, change)


HARBOR = Format(
    view="rl",
    schema=pa.schema([("name", pa.string()), ("files", pa.string())]),
    convert=_convert,
    length=None,
    suffix="",
)
