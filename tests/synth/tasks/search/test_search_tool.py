import asyncio
import csv
import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corrigo.storage.errors import UserError
from corrigo.synth.engines.protocol import RequestFailed
from corrigo.synth.tasks.search import index
from corrigo.synth.tasks.search.passages import Passage, carried_by, in_pieces, supporting
from corrigo.synth.tasks.search.tool import MALFORMED, NOTHING, REPEATED, shown
from corrigo.synth.tasks.task import Task
from corrigo.synth.tasks.trace import is_failure
from corrigo.synth.tools.calls import calls_in
from corrigo.synth.verifier import Verifier
from tests.support.embedding import BagOfWords
from tests.support.gazetteer import searching
from tests.support.scripted import make_kit
from tests.support.searching import BARE, PASSAGES, PROBLEM, ROW, doc, own_cache  # noqa: F401

ROWS = [{"title": title, "text": text} for title, text in PASSAGES.items()]
ASKED = []


def web(query):
    ASKED.append(query)
    if query == "down":
        raise OSError("no route")
    return 7 if query == "odd" else [{"title": "Tarn", "snippet": f"Answer {len(ASKED)}."}]


def kit_for(source=(), teacher=None, **more):
    passages = {"source": source, "results": 1, **more}
    kit = make_kit(teacher=teacher, task=Task(kind="search", passages=passages))
    return replace(kit, verifier=Verifier(kit.task, journal=kit.journal))


async def search(kit, query, problem=BARE, earlier=()):
    used = [(calls_in(searching(one))[0], "") for one in earlier]
    return await kit.toolbox(problem).run(calls_in(searching(query))[0], used) + "\n"


def written(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [{"id": 1, "contents": f'"{title}"\n{text}'} for title, text in PASSAGES.items()],
        [{"page_content": text, "metadata": {"title": t}} for t, text in PASSAGES.items()],
        [ROW],
        [{"question": "?", "context": {"title": [*PASSAGES], "sentences": [*PASSAGES.values()]}}],
        [{"paragraphs": [{"title": t, "paragraph_text": x} for t, x in PASSAGES.items()]}],
    ],
)
async def test_every_usual_layout_gives_the_same_passages(tmp_path, rows):
    kit = kit_for(written(tmp_path / "wiki.jsonl", rows))
    assert await search(kit, "where does BRENHAVEN lie?") == doc("Brenhaven")


async def test_a_spreadsheet_reads_like_json(tmp_path):
    with open(tmp_path / "wiki.csv", "w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([["Title", "Text"], *PASSAGES.items()])
    assert await search(kit_for(tmp_path / "wiki.csv"), "Ilder") == doc("Tarn")


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"a": "b"}\n{"a": "c"}\n', "columns are: a"), ('{"text": "b"}\n{"text": \n', "line 2")],
)
def test_a_bad_file_is_refused_before_the_build(tmp_path, text, cause):
    (tmp_path / "wiki.jsonl").write_text(text)
    with pytest.raises(UserError, match=cause):
        kit_for(tmp_path / "wiki.jsonl").kind.check()


async def test_a_problems_own_passages_are_searched_with_or_without_a_file(tmp_path):
    assert await search(kit_for(), "Ilder", PROBLEM) == doc("Tarn")
    kit = kit_for(written(tmp_path / "more.jsonl", [{"text": "Quinces ripen late."}]))
    assert await search(kit, "Ilder", PROBLEM) == doc("Tarn")
    assert "Quinces ripen" in await search(kit, "quince", PROBLEM)
    with pytest.raises(UserError, match=r"nothing to search.*line 1 of a\.jsonl"):
        await search(kit_for(), "Ilder")


def test_supporting_facts_are_read_in_both_layouts():
    paragraphs = [{**row, "is_supporting": row["title"] != "Tarn"} for row in ROWS]
    musique = replace(BARE, spec=json.dumps({"paragraphs": paragraphs}))
    assert supporting(musique) == supporting(PROBLEM) == carried_by(PROBLEM)[:2]


async def test_the_index_is_made_once_and_again_after_an_edit(tmp_path, monkeypatch):
    made, write = [], index._write
    monkeypatch.setattr(index, "_write", lambda *given: (made.append(1), write(*given)))
    path = written(tmp_path / "wiki.jsonl", ROWS)
    first = kit_for(path)
    assert await search(first, "Ilder") == await search(kit_for(path), "Ilder") == doc("Tarn")
    assert len(made) == 1
    written(tmp_path / "wiki.jsonl", [{"title": "Ilder", "text": "It has dried up."}])
    assert "dried up" in await search(replace(kit_for(path), journal=first.journal), "Ilder")


async def test_embeddings_find_what_bm25_cannot(tmp_path, monkeypatch):
    model = BagOfWords(monkeypatch)
    path = written(tmp_path / "wiki.jsonl", [*ROWS, {"title": "It", "text": "To be or not to be"}])
    assert NOTHING in await search(kit_for(path), "not to be")
    assert "(Title: It)" in await search(kit_for(path, embeddings={}), "not to be")
    model.texts.clear()
    assert await search(kit_for(path, embeddings={}), "Ilder") == doc("Tarn")
    assert model.texts == ["Ilder"]


async def test_a_query_is_only_words(tmp_path):
    rows = [*ROWS, {"text": "北京是中国的首都。"}, {"text": "Émile kept bees."}]
    kit = kit_for(written(tmp_path / "wiki.jsonl", rows))
    assert await search(kit, 'title:"Ilder AND (NOT^ -*') == doc("Tarn")
    assert "北京" in await search(kit, "中国首都")
    assert "Émile" in await search(kit, "emile's bee")


async def test_a_repeated_or_malformed_query_fails():
    kit = kit_for()
    assert REPEATED in await search(kit, "tarn?", PROBLEM, earlier=[" Tarn"])
    for query in ("", " ?", 7, ["Tarn"]):
        assert MALFORMED in await search(kit, query, PROBLEM)
    assert is_failure(REPEATED) and is_failure(MALFORMED)
    assert not is_failure(shown([Passage("", "Traceback (most recent call last)")], "", 200))


def test_a_long_passage_keeps_its_first_sentence_and_the_one_that_matches():
    text = f"Tarn is a town. {'It has a long past. ' * 30}Its mayor is Ida Moss. It rains."
    output = shown([Passage("Tarn", text)], "mayor of Tarn", 80)
    assert output == "Doc 1 (Title: Tarn) Tarn is a town. ... Its mayor is Ida Moss."
    long = Passage("Tarn", f"Tarn is a {'very ' * 30}old town. It rains.")
    assert shown([long], "Tarn", 40) == "Doc 1 (Title: Tarn) Tarn is a very ..."


@settings(max_examples=25)
@given(st.lists(st.tuples(st.text("aB .", max_size=9), st.integers(1, 900)), max_size=8))
def test_no_output_outgrows_its_room_and_no_cut_loses_a_word(parts):
    passages = [Passage("T", (text * times).strip() or "a") for text, times in parts]
    assert len(shown(passages, "a", 200)) <= 200
    whole, cut = ("".join(p.text for p in ps) for ps in (passages, in_pieces(passages)))
    assert cut.replace(" ", "") == whole.replace(" ", "")


@pytest.fixture
def server():
    class Retrieval(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            served.asked.append((self.path, body))
            hit = {"document": {"contents": f'"Tarn"\n{PASSAGES["Tarn"]}'}, "score": 1.0}
            (query,) = body["queries"]
            self.send_response(503 if query == "busy" else 200)
            self.end_headers()
            self.wfile.write(json.dumps({} if query == "odd" else {"result": [[hit]]}).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Retrieval) as served:
        served.asked, served.url = [], f"http://127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()


async def test_a_server_is_asked_in_search_r1s_protocol(server):
    kit = kit_for(server.url)
    assert await search(kit, "Ilder") == doc("Tarn")
    assert server.asked == [("/retrieve", {"queries": ["Ilder"], "topk": 1, "return_scores": True})]
    with pytest.raises(RequestFailed, match="503"):
        await search(kit, "busy")
    with pytest.raises(UserError, match="Search-R1's protocol"):
        await search(kit, "odd")


async def test_a_function_is_asked_each_query_once_and_its_outage_is_not_stored():
    kit = kit_for(f"{__name__}:web")
    ASKED.clear()
    outputs = await asyncio.gather(*(search(kit, "a", replace(BARE, id=id)) for id in "pq"))
    outputs.append(await search(kit, "a", earlier=["b"]))
    assert {*outputs} == {"Doc 1 (Title: Tarn) Answer 1.\n"}
    for _ in range(2):
        with pytest.raises(RequestFailed, match="no route"):
            await search(kit, "down")
    assert ASKED == ["a", "down", "down"]
    with pytest.raises(UserError, match="returned 7"):
        await search(kit, "odd")


@pytest.mark.parametrize(
    ("summary", "is_shown"), [("It is on the Ilder.", True), ("It is on the Thames.", False)]
)
async def test_a_teachers_summary_is_shown_unless_it_adds_a_fact(summary, is_shown):
    kit = kit_for(teacher=lambda _: summary, condense=True)
    output = await search(kit, "Tarn", PROBLEM)
    assert output == (f"Doc 1 (Untitled) {summary}\n" if is_shown else doc("Tarn"))
    (request,) = kit.teacher.requests
    assert PROBLEM.question not in request.messages[0].content


def test_a_large_index_skips_common_words_but_never_a_whole_query(monkeypatch):
    monkeypatch.setattr(index, "_QUICK_TO_READ", 0)
    rare = Passage("", "amber bronze copper")
    large = index.Index.of([rare, *(Passage("", f"town {number}") for number in range(30))])
    assert large.search("amber bronze copper town", 5) == [rare]
    assert len(large.search("amber town", 5)) == 5
