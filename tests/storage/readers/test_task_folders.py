import json

import pytest

from corrigo.storage.folders import LINK, File
from corrigo.storage.readers import BadRow, read_questions, read_rows
from corrigo.storage.readers.locations import find_parts
from corrigo.storage.readers.splits import Wanted
from corrigo.storage.readers.task_folders import CLAWGYM_ROOT, task_row
from tests.support.workspaces import CHECKER, REQUEST, SOLUTION, clawgym, harbor, write_tasks

AVERAGE = f"""#!/usr/bin/env bash
set -euo pipefail
python3 {CLAWGYM_ROOT}/reward/check.py {CLAWGYM_ROOT} | python3 -c 'import json, sys
marks = json.load(sys.stdin); print(sum(marks.values()) / len(marks))'
"""


def test_a_folder_a_glob_and_one_task_are_each_one_input(tmp_path):
    write_tasks(tmp_path / "all/train", t10=harbor(), t2=clawgym())
    write_tasks(tmp_path / "all/test", t3=clawgym(request="Another."))
    (tmp_path / "all/index.json").write_text('[{"question": "not a task"}]')

    def names(location, split=None):
        (part,) = find_parts(str(tmp_path / location), Wanted(split))
        return [row.fields["task"] for row in part.rows()]

    assert names("all") == ["t3", "t2", "t10"]
    assert names("all", "train") == names("all/train/t*") == ["t2", "t10"]
    assert names("all/test/t3") == ["t3"]
    assert list(read_questions(str(tmp_path / "all/train"))) == [(1, REQUEST), (2, REQUEST)]


def test_an_edit_to_any_file_changes_the_hash(tmp_path):
    (part,) = find_parts(write_tasks(tmp_path, a=clawgym()), Wanted())
    before = part.sha256()
    (tmp_path / "a/input_files/.DS_Store").write_text("litter")
    assert part.sha256() == before
    (tmp_path / "a/input_files/in.txt").write_text("41\n1\n")
    assert part.sha256() != before


def test_a_task_saved_on_windows_reads_as_a_clean_one():
    clean = clawgym({"solution/solve.sh": f"set -e\n{SOLUTION}\n"})
    scripts = ("data_entry.json", "solution/solve.sh")
    saved = clean | {name: "\ufeff" + clean[name].replace("\n", "\r\n") for name in scripts}
    assert task_row(saved, "a") == task_row(clean, "a")


def test_a_script_that_only_averages_gives_way_to_the_named_checks():
    row = task_row(clawgym({"reward/reward.sh": AVERAGE}, input_mount_dir=f"{CLAWGYM_ROOT}/d"), "a")
    assert (row["checker"], row["workdir"]) == ({"check.py": CHECKER}, CLAWGYM_ROOT)
    assert row["files"] == {"d/in.txt": "40\n2\n"}
    capped = task_row(clawgym({"reward/reward.sh": f"{AVERAGE}echo 0.5\n"}), "a")
    assert "reward.sh" in capped["checker"]


@pytest.mark.parametrize(
    ("lines", "paths"),
    [
        ("WORKDIR /app\nCOPY in.txt /app", ["in.txt"]),
        ("COPY in.txt /app/a/b.txt\nWORKDIR /app/", ["a", "a/b.txt"]),
        ('WORKDIR /app\nCOPY ["in.txt", "more", "a/"]\nCMD ["bash"]', ["a", "a/in.txt", "a/x"]),
        ("WORKDIR /app\nRUN mkdir -p out \\\n /app/tmp\nRUN pip install pytest", ["out", "tmp"]),
    ],
)
def test_a_dockerfile_that_only_copies_is_followed(lines, paths):
    changes = {
        "environment/Dockerfile": f"FROM python:3.13-slim\n{lines}",
        "environment/more/x": "",
    }
    row = task_row(harbor(changes), "a")
    assert (row["workdir"], list(row["files"]), row["category"]) == ("/app", paths, "sums")


@pytest.mark.parametrize(
    ("folder", "reason"),
    [
        (clawgym({"data_entry.json": "{"}), "data_entry.json is not JSON"),
        (clawgym({"data_entry.json": json.dumps({"query": "?"})}), "no `user_query`"),
        (clawgym({"reward/check.py": None}), "neither reward/check.py"),
        (clawgym({"solution/solve.sh": None, "solution/a.py": ""}), "no file solve.sh"),
        (clawgym({"input_files/key": File(b"/some/key", LINK)}), "link that leads outside"),
        (clawgym({"input_files/a": File(b"../reward/check.py", LINK)}), "link that leads outside"),
        (harbor({"environment/Dockerfile": "FROM node:22"}), "Dockerfile has `FROM node:22`"),
        (harbor({"environment/Dockerfile": "FROM ubuntu\nRUN make"}), "has `RUN make`"),
        (harbor({"environment/Dockerfile": "FROM ubuntu\nCOPY in.txt /etc/"}), "outside /app"),
        (harbor({"environment/Dockerfile": "FROM ubuntu\nCOPY ../tests ."}), "not in environment"),
        (harbor({"task.toml": '[environment]\ndocker_image = "a/b"'}), "needs the image a/b"),
        (harbor({"task.toml": '[[steps]]\nname = "one"'}), "several steps"),
        (harbor({"environment/docker-compose.yaml": ""}), "other containers"),
        (harbor({"tests/test.sh": "uvx pytest", "solution/solve.sh": None}), "needs a network"),
    ],
)
def test_a_task_that_cannot_be_read_is_named_with_its_reason(tmp_path, folder, reason):
    bad, good = read_rows(write_tasks(tmp_path, a=folder, b=clawgym()))
    assert isinstance(bad, BadRow) and bad.reason.startswith("a: ") and reason in bad.reason
    assert good.fields["question"] == REQUEST
