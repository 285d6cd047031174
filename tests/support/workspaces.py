"""A small workspace task in each layout, and a policy that makes given calls."""

import json

from corrigo.storage.folders import as_files, save
from corrigo.storage.readers.task_folders import task_row
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Role

REQUEST = "Add up the numbers in in.txt, and write the sum to out.txt."
CHECKER = """
import json, pathlib, sys
out = pathlib.Path(sys.argv[1], "out.txt")
text = out.read_text().strip() if out.is_file() else ""
print(json.dumps({"is_a_number": float(text.isdigit()), "is_the_sum": float(text == "42")}))
"""
SOLUTION = "echo $(( $(paste -sd+ in.txt) )) > out.txt"


def clawgym(changes=(), request=REQUEST, **entry):
    """A change to None removes the file."""
    folder = {
        "data_entry.json": json.dumps({"user_query": request, **entry}),
        "input_files/in.txt": "40\n2\n",
        "reward/check.py": CHECKER,
        "solution/solve.sh": SOLUTION,
    }
    return {name: text for name, text in (folder | dict(changes)).items() if text is not None}


def clawgym_with_script():
    """Its reward.sh does more than average, and keeps the answer in a file."""
    script = (
        "cd /root/.openclaw/workspace\n"
        'python3 -c \'import filecmp; print(int(filecmp.cmp("out.txt", "reward/sum")))\' || echo 0'
    )
    return clawgym({"reward/check.py": None, "reward/reward.sh": script, "reward/sum": "42\n"})


def harbor(changes=()):
    folder = {
        "instruction.md": f"<!-- canary 1234 -->\n\n{REQUEST}\n",
        "task.toml": '[metadata]\ncategory = "sums"\n',
        "environment/Dockerfile": "FROM ubuntu:24.04\n# Its files\nWORKDIR /app\nCOPY in.txt .\n",
        "environment/in.txt": "40\n2\n",
        "tests/sum": "42\n",
        "tests/test.sh": "cmp out.txt /tests/sum; echo $((!$?)) > /logs/verifier/reward.txt",
        "solution/solve.sh": SOLUTION,
    }
    return {name: text for name, text in (folder | dict(changes)).items() if text is not None}


def write_tasks(folder, **tasks):
    for name, task in tasks.items():
        save(as_files(task), folder / name)
    return str(folder)


def problem_of(folder):
    row = task_row(folder, "task")
    return Problem(id="p", question=row["question"], answer="", spec=json.dumps(row), source="")


def call(name, **arguments):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


def shell(command):
    return call("shell", command=command)


def turn_of(request):
    return sum(message.role is Role.ASSISTANT for message in request.messages)


def making(*calls):
    return lambda request: [*calls, "It is done."][turn_of(request)]
