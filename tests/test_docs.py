"""The docs' queries, code and links are run or followed, and the generated pages are current."""

import re
from pathlib import Path

import pytest

import corrigo
from docs.generate import PAGES

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
STORED = ROOT / "tests" / "corpora" / "format-1"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.S | re.M)


@pytest.mark.parametrize("page", PAGES)
def test_a_generated_page_is_current(page):
    assert (DOCS / page).read_text() == PAGES[page](), "run `make docs`"


def test_every_example_query_finds_rows():
    queries = blocks("sql.md", "sql")
    assert queries
    for query in queries:
        assert corrigo.open(STORED).sql(query).height, query


def test_stock_polars_reads_what_corrigo_reads(tmp_path, monkeypatch):
    (tmp_path / "corpus").symlink_to(STORED)
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in blocks("sql.md", "python"):
        exec(code, names)
    ours = corrigo.open(at="v1").sql("SELECT id, verdict FROM attempts").rows()
    assert sorted(ours) == sorted(names["attempts"].select("id", "verdict").rows())


def test_the_notebook_example_runs_on_the_rollouts_of_the_walkthrough(tmp_path, monkeypatch):
    (tmp_path / "rollouts.jsonl").write_text(*blocks("walkthrough.md", "json"))
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(*blocks("walkthrough.md", "python"), names)
    (explanation,) = names["mistakes"]["explanation"]
    assert "36, not 38" in explanation
    (example,) = names["examples"]
    assert example["messages"][-1]["content"].endswith("31 are left.")
    assert names["verdict"] == "correct"


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *DOCS.glob("*.md")]:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)", prose):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name} links to {name}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {name}#{anchor}"


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
