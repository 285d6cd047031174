"""A folder imports only from those below it, and only `flows` imports Prefect."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FOLDERS = ["app", "flows", "pipelines", "train", "filters", "synth", "storage"]


def imports(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                yield from ((path, [*node.module.split("."), alias.name]) for alias in node.names)


@pytest.mark.parametrize("folder", FOLDERS)
def test_imports_point_downward(folder):
    allowed = FOLDERS[FOLDERS.index(folder) :]
    for path, (top, *rest) in imports(folder):
        if top == "corrigo":
            target = rest[0] if rest and rest[0] in FOLDERS else "app"
            assert target in allowed, f"{path} imports from {target}"
        assert folder == "flows" or not top.startswith("prefect"), f"{path} imports Prefect"
        assert top != "faiss" or path.name == "neighbours.py", f"{path} bypasses load_faiss"
