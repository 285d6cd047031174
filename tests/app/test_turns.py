import json
from dataclasses import asdict, replace

import pytest
from rich.console import Console

from corrigo.storage.history import versions
from corrigo.storage.records.attempts import Attempt, Verdict
from corrigo.storage.records.diagnoses import Diagnosis
from corrigo.storage.records.segments import Kind, Role
from corrigo.storage.sql.lineage import trace
from corrigo.storage.stores.store import open_store
from corrigo.synth.tasks.trace import Exchange, as_turns, reply
from corrigo.terminal.lineage import print_story
from corrigo.terminal.turns import in_turns, turn_of_step
from tests.app.report.corpora import HOSTILE
from tests.app.report.test_page import page_of
from tests.train.corpora import add_version, correction, problem


def call(name, **arguments):
    return f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>"


def exchanges(tail=""):
    return [
        Exchange(f"I look.{call('read', path='a' + tail)}", (reply(f"$5, $6{tail}", Role.TOOL),)),
        Exchange(call("write", text="x = 1\ny = 2", mode=7), (reply("Written.", Role.TOOL),)),
        Exchange("Is that all?", (reply("Yes.", Role.USER),)),
        Exchange("Done."),
    ]


def stored(folder, trusted=True, tail=""):
    steps = tuple(exchange.said + exchange.output for exchange in exchanges(tail))
    changes = {
        Attempt: {
            "turns": as_turns(exchanges(tail)), "steps": steps, "response": "".join(steps),
            "score": 0.5, "feedback": f"y is not 3.{tail}",
        },
        Diagnosis: {"first_error_step": 1, "trusted": trusted},
    }  # fmt: skip
    rows = [r for r in problem(0) if getattr(r, "verdict", None) is not Verdict.CORRECT]
    store = open_store(folder)
    add_version(store, [replace(row, **changes.get(type(row), {})) for row in rows])
    return store


def test_calls_stand_apart_from_words_and_lose_their_escapes():
    parts = in_turns([asdict(segment) for segment in as_turns(exchanges())])
    assert [(part["turn"], part["do"], part["text"]) for part in parts] == [
        (0, "says", "I look."),
        (0, "calls", "read\npath: a"),
        (0, "output", "$5, $6"),
        (1, "calls", "write\ntext:\nx = 1\ny = 2\nmode: 7"),
        (1, "output", "Written."),
        (2, "says", "Is that all?"),
        (2, "user", "Yes."),
        (3, "says", "Done."),
    ]


def test_a_step_belongs_to_the_turn_in_which_it_starts():
    trace = [Exchange("ab", (reply("c", Role.TOOL), reply("d", Role.TOOL))), Exchange("ef")]
    turns = [asdict(segment) for segment in as_turns(trace)]
    assert [turn_of_step(turns, "abcdef", step) for step in range(6)] == [0, 0, 0, 0, 1, 1]


@pytest.mark.parametrize(("trusted", "mark"), [(True, "wrong"), (False, "guess")])
def test_show_marks_the_turn(tmp_path, trusted, mark):
    store, out = stored(tmp_path, trusted), Console(record=True, width=200, markup=False)
    print_story(out, trace(store, versions.resolve(store), "wrong0"))
    words = " ".join(out.export_text().split())
    assert f"output (tool, masked) $5, $6 {mark} > turn 1 calls (policy) write" in words
    assert "Done. Score: 0.5 Feedback: y is not 3." in words


@pytest.mark.parametrize("trusted", [True, False])
def test_the_report_calls_a_turn_wrong_only_on_a_trusted_finding(tmp_path, trusted):
    words = page_of(stored(tmp_path, trusted)).sections["traces"]
    assert ("Turn 1 calls wrong step" in words) == trusted
    assert ("Guess, turn 1" in words) != trusted
    assert "trained" not in words


def test_the_report_puts_a_replaced_turn_after_the_turns_that_were_kept(tmp_path):
    looked, output, *rest = as_turns(exchanges())
    mended = correction(0, "rollback", replace(looked, kind=Kind.PREFIX), output, *rest)
    add_version(store := open_store(tmp_path), [*problem(0)[:5], replace(mended, replaced="Oops")])
    words = page_of(store).sections["corrections"]
    assert words.index("$5, $6") < words.index("Turn 1") < words.index("Oops")


def test_markup_in_a_trace_stays_text(tmp_path):
    clean, hostile = page_of(stored(tmp_path / "a")), page_of(stored(tmp_path / "b", tail=HOSTILE))
    assert (hostile.tags, hostile.attributes) == (clean.tags, clean.attributes)
    assert hostile.sections["traces"].count("<script>hacked=1") == 3
