import json
import re
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser

import pytest

from corrigo.commands.report import report
from corrigo.report.page import render
from corrigo.storage.draft import Draft
from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.history import versions
from corrigo.storage.history.commit import commit
from corrigo.storage.records.attempts import Attempt, Verdict
from corrigo.storage.records.diagnoses import ErrorCluster, ErrorMember
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Kind
from corrigo.storage.records.training import Run
from corrigo.storage.runs import save_run
from corrigo.storage.stores.store import open_store
from corrigo.synth.embeddings import Embedder, EmbeddingSettings
from tests.support.embedding import BagOfWords
from tests.train.corpora import add_version, correction, problem, segment


class Page(HTMLParser):
    """Each section's words, and every tag and attribute that is used."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self._texts = [], set(), {"top": []}
        self.feed(re.sub(r"(?s)<style>.*?</style>", "", html, count=1))
        self.sections = {key: " ".join(" ".join(t).split()) for key, t in self._texts.items()}

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}
        if tag in ("section", "footer"):
            self._texts[dict(attributes).get("id", "end")] = []

    def handle_data(self, data):
        next(reversed(self._texts.values())).append(data)


def page_of(store, at="latest"):
    return Page(render(store, versions.resolve(store, at)))


@pytest.fixture
def store(tmp_path):
    return open_store(tmp_path / "corpus")


@pytest.mark.parametrize(
    ("section", "words"),
    [
        ("top", "attempts 16 pass rate 50.0% corrections kept 19"),
        ("funnel", "problems 8 problems kept 7 attempts 16 wrong 8"),
        ("funnel", "select › budget 2 No room."),
        ("funnel", "import › unreadable 1 It has no answer."),
        ("corrections", "wrong step policy, masked There are 3 + 4 = 8 apples. reflection"),
        ("corrections", "wrong step not in the example There are 3 + 4 = 8 apples. fix"),
        ("corrections", "Dropped No room."),
        ("difficulty", "tiny 7 14 50.0% 0 0"),
        ("errors", "calculation 7 100%"),
        ("errors", "Slip 1 adds wrongly"),
        ("methods", "reflection reflection 9 8 7 88.9% 100 leak"),
        ("methods", "generate tiny 16 0 400 1,234 1.50"),
        ("ladder", "choice4 1 75.0% 1 0 cloze 1 37.5% 1 1 open 1 0% 0 0"),
        ("map", "has SFT examples (7) dropped (1)"),
        ("contamination", "score 0.91 test.jsonl:4 Note: Ann has 3 pears."),
        ("training", "SFT, round 1 tiny 2,001 0.125"),
        ("training", "base tiny 1 25.0% 15.0% to 35.0% – 80.0% 50.0% – 2.25"),
        ("training", "40.0% 30.0% to 50.0% +15.0 −1.0 to +31.0 over base"),
        ("training", "Share of problems on each rung"),
        ("rounds", "0 25.0% – – 1 v2 40.0% 3 1"),
        ("notes", "Sums accepted When adding Check it 55.0% with it, 40.0% without"),
        ("changes", "attempts 14 0 0 16"),
    ],
)
def test_a_section_gives_the_corpus_s_figures(full, section, words):
    assert words in Page(full.read_text()).sections[section]


def test_text_adds_no_tag_and_no_attribute(full, hostile):
    plain, attacked = Page(full.read_text()), Page(hostile.read_text())
    assert set(attacked.tags) - set(plain.tags) <= {"mi", "mo", "mtext"}
    assert attacked.attributes - plain.attributes <= {"lspace", "rspace"}
    assert attacked.tags.count("script") == 1
    assert attacked.sections.keys() == plain.sections.keys()
    for name, words in attacked.sections.items():
        assert name in ("rounds", "end") or "<script>hacked=1</script>" in words, name


def test_an_earlier_version_shows_nothing_that_came_later(full):
    sections = page_of(open_store(full.parent / "corpus"), "v1").sections
    assert not {"changes", "notes", "ladder", "contamination", "map"} & sections.keys()
    assert "SFT" not in sections["training"]


def test_problems_alone_give_a_funnel_and_no_empty_section(store):
    add_version(store, [Problem(id="p", question="?", answer="1", source="s")])
    assert list(page_of(store).sections) == ["top", "funnel", "end"]


def test_a_version_with_no_rows_that_failed_its_checks_says_so(store):
    draft = Draft(store, None)
    commit(draft, recipe={}, inputs=(), models={}, usage={}, failed_checks=["0 < 10"])
    assert re.search("failed its checks.* 0 < 10", page_of(store, "v1").sections["top"])


def test_models_are_not_pooled_and_uneven_samples_fall_in_bands(store):
    def attempts(key, revision, right, wrong):
        verdicts = [Verdict.CORRECT] * right + [Verdict.WRONG] * wrong
        shared = {
            "problem_id": key,
            "model": "m",
            "revision": revision,
            "prompt": "",
            "response": "",
        }
        return [
            Attempt(id=f"{key}{revision}{n}", sample_index=n, verdict=verdict, **shared)
            for n, verdict in enumerate(verdicts)
        ]

    old, new = "checkpoint-100", "checkpoint-200"
    problems = [Problem(id=key, question=key, answer="1", source="s") for key in "ab"]
    tries = [*attempts("a", old, 0, 3), *attempts("b", old, 1, 4), *attempts("a", new, 2, 0)]
    add_version(store, [*problems, *tries])
    words = page_of(store).sections["difficulty"]
    assert f"m, revision {old} 2 8 10.0% 1 0 m, revision {new} 1 2 100% 0 1" in words
    assert "≤20" in words


def test_rounds_name_the_clusters_that_shrank(store):
    key, _, right, wrong, *_ = problem(0)
    cluster = ErrorCluster(
        id=1, name="<u>Slip", examples=(), centroid=(1.0,), min_similarity=0.5, embedder="e"
    )
    member = ErrorMember(
        attempt_id=wrong.id, problem_id=key.id, cluster_id=1, description="", similarity=1.0
    )
    attempts = [replace(wrong, sampling="0"), replace(right, sampling="1")]
    add_version(store, [key, cluster, member, *attempts])
    for n in (0, 1):
        labels = {"loop": "l", "round": n, "settings": json.dumps({"sampling": str(n)})}
        save_run(store, Run(id=str(n), stage="eval", model="m", finished="", seconds=0, **labels))
    assert "1 <u>Slip 100% 0%" in page_of(store).sections["rounds"]


def test_long_and_many_corrections_make_a_bounded_page_with_every_method(store):
    heavy = [segment("$a+b$ " * 700, kind=Kind.FIX)] * 4
    many = [correction(0, f"common{n}", *heavy, family="rollback") for n in range(25)]
    many = [replace(each, method="m") for each in many]
    add_version(store, [*problem(0), *many])
    html = render(store, versions.resolve(store))
    assert len(html.encode()) < 5_000_000
    assert set(re.findall(r'data-method="(\w+)"', html)) == {
        "m", "reflection", "intervention", "rollback",
    }  # fmt: skip
    assert "characters left out" in html and "of the 28" in html


def test_the_map_takes_only_cached_vectors_even_if_all_are_alike(store, monkeypatch):
    model = BagOfWords(monkeypatch)
    questions = [f"Add them{'!' * n}" for n in range(9)]
    add_version(store, [Problem(id=q, question=q, answer="1", source="s") for q in questions])
    Embedder(EmbeddingSettings(), store).encode(questions[:6])
    assert "A sample of 6 of the 9" in page_of(store).sections["map"]
    assert model.loads == 1


def test_a_deleted_parent_is_explained_and_a_damaged_version_is_named(store):
    add_version(store, problem(0))
    manifest = add_version(store, problem(1))
    store.delete(versions.manifest_path(1))
    assert "v1, which has been deleted" in page_of(store).sections["changes"]
    store.delete(manifest.tables["attempts"][-1].path)
    with pytest.raises(CorrigoError, match="v2 is damaged"):
        page_of(store)


def test_the_command_writes_the_same_page_each_time_and_loads_no_torch(builder):
    rows = [{"question": "2 + 3?", "answer": "5", "response": f"It is {n}."} for n in (5, 6)]
    builder.build({"attempts": builder.write("a.jsonl", rows)})
    code = """
import json, sys
from corrigo.cli import app
loaded = lambda: sorted({"matplotlib", "jinja2", "torch", "prefect"} & set(sys.modules))
print(json.dumps(loaded()))
app(["report"], standalone_mode=False)
print(json.dumps(loaded()))
"""
    # Were this obeyed, Matplotlib would hand the labels to LaTeX.
    (builder.folder / "matplotlibrc").write_text("text.usetex: True\nfont.size: 30\n")
    out = subprocess.check_output([sys.executable, "-c", code], cwd=builder.folder, text=True)
    before, path, after = out.splitlines()
    assert (json.loads(before), json.loads(after)) == ([], ["jinja2", "matplotlib"])
    html = (builder.folder / path).read_text()
    assert html == render(builder.store, versions.resolve(builder.store))
    assert list(Page(html).sections) == ["top", "funnel", "difficulty", "end"]


@pytest.mark.parametrize(
    ("out", "message"),
    [(".", "is a folder"), ("corpus/data/r.html", "inside the corpus"), ("a.jsonl", r"\.html")],
)
def test_a_place_that_is_not_for_a_page_is_refused(store, tmp_path, out, message):
    add_version(store, problem(0))
    with pytest.raises(UserError, match=message):
        report(out=tmp_path / out, corpus=str(store))
