"""Passages in other layouts, a server that turns a query down, and results that no search gave."""

import httpx
import pytest

from corrigo.storage.errors import UserError
from corrigo.synth.engines.protocol import RequestFailed
from corrigo.synth.tasks.search.evidence import Evidence
from corrigo.synth.tasks.search.index import Index
from corrigo.synth.tasks.search.passages import Passage, passages_in
from corrigo.synth.tasks.search.retrievers import Server
from corrigo.synth.tasks.search.settings import PassageSettings
from corrigo.synth.tasks.trace import split_inline
from tests.support.searching import BARE, GOLD

TEXT = "It lies on the Ilder."


@pytest.mark.parametrize(
    "row",
    [
        {"title": "Tarn", "contents": "It lies\non the Ilder."},
        {"title": "Tarn", "contents": f'"Tarn"\n{TEXT}'},
        {"text": TEXT, "metadata": '{"title": "Tarn"}'},
        {"title": "Tarn", "context": TEXT, "question": "Where?"},
        {"context": [["Tarn", TEXT]]},
    ],
)
def test_a_title_is_read_as_the_title(row):
    assert list(passages_in(row)) == [Passage("Tarn", TEXT)]


def test_what_is_no_title_is_not_read_as_one():
    assert list(passages_in({"text": TEXT, "metadata": ["a", "b"]})) == [Passage("", TEXT)]
    assert [passage.text for passage in passages_in({"context": ["A.", "B."]})] == ["A.", "B."]


def test_a_korean_word_is_found_before_its_particle():
    seoul = Passage("", "서울은 한국의 수도이다")
    assert Index.of([Passage("", "부산은 항구이다"), seoul]).search("서울", 3) == [seoul]


@pytest.mark.parametrize(("status", "error"), [(400, RequestFailed), (401, UserError)])
async def test_one_query_turned_down_does_not_stop_the_build(status, error):
    server = Server(PassageSettings(source="http://127.0.0.1/retrieve"))
    server._client = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(status)))
    with pytest.raises(error, match=str(status)):
        await server.search("Tarn", BARE)


@pytest.mark.parametrize(
    ("query", "supported"), [("<search>Brenhaven</search>", True), ("", False)]
)
def test_a_result_that_the_model_made_up_is_no_evidence(query, supported):
    first = f"<search>Tarn</search><information>{TEXT}</information>"
    trace = split_inline(f"{first}Then. {query}<information>The {GOLD}.</information>{GOLD}")
    assert Evidence(BARE, BARE.question, trace).has_the_answer is supported
