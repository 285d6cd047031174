"""What may import what, and which module may know what."""

import ast
import re
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FOLDERS = ["app", "flows", "pipelines", "train", "filters", "synth", "storage"]


@cache
def nodes(path):
    return list(ast.walk(ast.parse(path.read_text())))


def imports(folder):
    """Those inside functions and those for type checking count too."""
    for path in (ROOT / folder).rglob("*.py"):
        for node in nodes(path):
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


def module_of(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(["corrigo", *parts[parts[0] == "app" :]]).removesuffix(".__init__")


@cache
def graph():
    found = {module_of(path): set() for top in FOLDERS for path in (ROOT / top).rglob("*.py")}
    for path, parts in (pair for folder in FOLDERS for pair in imports(folder)):
        names = (".".join(parts), ".".join(parts[:-1]))
        found[module_of(path)].update([name for name in names if name in found][:1])
    return found


def test_no_imports_form_a_circle():
    TopologicalSorter(graph()).prepare()


def test_nothing_outside_the_maths_wing_imports_its_rules():
    wing = "corrigo.synth.tasks.maths."
    outside = (names for module, names in graph().items() if not module.startswith(wing))
    reached = {name for names in outside for name in names if name.startswith(wing)}
    assert reached == {f"{wing}word_problems"}  # It makes problems, and holds no rule.


def test_only_the_reading_module_knows_a_thinking_tag():
    tag = re.compile(
        r"[<\[:◁]/?think|think(?:ing)?[>▷]|[<|/]thought|\|?channel\|?>|<\|channel", re.IGNORECASE
    )
    files = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*.*")]
    knowing = {
        p.name for p in files if p.suffix in (".sql", ".jinja") and tag.search(p.read_text())
    }
    for path in (path for path in files if path.suffix == ".py"):
        texts = (str(node.value) for node in nodes(path) if isinstance(node, ast.Constant))
        knowing |= {path.name} if any(map(tag.search, texts)) else set()
    assert knowing == {"spans.py"}
