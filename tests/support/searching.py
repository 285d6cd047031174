"""A two-hop question with its passages, and traces of a search for it."""

import json

import pytest

from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Role
from corrigo.synth.tasks.trace import Exchange, reply
from tests.support.gazetteer import searching

QUESTION, GOLD = "Which river runs through the town where the Lantern Guild meets?", "Oskel"
PASSAGES = {
    "Lantern Guild": "The Lantern Guild meets in Brenhaven.",
    "Brenhaven": "Brenhaven lies on the Oskel, below Mount Ardle.",
    "Tarn": "Tarn is a town on the Ilder.",
}
ROW = {
    "question": QUESTION,
    "answer": GOLD,
    "context": [[title, [text]] for title, text in PASSAGES.items()],
    "supporting_facts": [["Lantern Guild", 0], ["Brenhaven", 0]],
}
BARE = Problem(id="p", question=QUESTION, answer=GOLD, source="a.jsonl", line=1)
PROBLEM = Problem(id="p", question=QUESTION, answer=GOLD, source="a.jsonl", spec=json.dumps(ROW))


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def doc(title):
    return f"Doc 1 (Title: {title}) {PASSAGES[title]}\n"


def turn(query, output, words=""):
    return Exchange(words + searching(query), (reply(output, Role.TOOL),))


FIRST, SECOND = turn("Lantern Guild", doc("Lantern Guild")), turn("Brenhaven", doc("Brenhaven"))


def script(*turns, style="native"):
    """A policy that makes these searches in order, and then says the last of `turns`."""

    def policy(request):
        done = sum(m.role is Role.TOOL for m in request.messages)
        done += request.prefix.count("</information>")
        return searching(turns[done], style) if done < len(turns) - 1 else turns[-1]

    return policy
