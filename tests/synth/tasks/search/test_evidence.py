import random
from dataclasses import replace

import pytest

from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.segments import Kind, Origin
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.proposal import Proposal, trained
from corrigo.synth.tasks.search.evidence import Evidence
from corrigo.synth.tasks.search.gates import (
    SearchCase,
    early_fact,
    grounded,
    real_results,
    unsupported_answer,
)
from corrigo.synth.tasks.search.locator import first_wrong_turn
from corrigo.synth.tasks.search.multihop import multihop
from corrigo.synth.tasks.search.tool import MALFORMED, NOTHING, REPEATED
from corrigo.synth.tasks.task import Task
from corrigo.synth.tasks.trace import Exchange, as_turns, split_inline
from tests.support.scripted import make_kit
from tests.support.searching import BARE, FIRST, GOLD, PROBLEM, QUESTION, SECOND, doc, turn

RIGHT = Exchange(f"Answer: {GOLD}")
TASK = Task(kind="search", passages={"results": 1})


def attempt_of(*trace, **fields):
    text = "".join(exchange.said + exchange.output for exchange in trace)
    turns = as_turns(trace) if trace[1:] else None
    known = {"id": "a", "problem_id": "p", "model": "m", "sample_index": 0, "prompt": QUESTION}
    return Attempt(**known | fields, response=text, turns=turns)


@pytest.mark.parametrize(
    ("searches", "answer", "step", "error_type"),
    [
        ([], "Thames", 0, "early_answer"),
        ([FIRST], "Brenhaven", 1, "early_answer"),
        ([FIRST], "Thames", 1, "invented_information"),
        ([FIRST, SECOND], "Ardle", 2, "ignored_evidence"),
        ([FIRST, SECOND], "Thames", 2, "invented_information"),
        ([turn("", MALFORMED), FIRST], "Brenhaven", 0, "failed_call"),
        ([FIRST, turn("lantern guild", REPEATED)], "Brenhaven", 1, "repeated_query"),
        ([FIRST, turn("Guild town", doc("Lantern Guild"))], "Brenhaven", 1, "repeated_query"),
        ([turn("cheap flights", NOTHING), FIRST], "Brenhaven", 0, "poor_query"),
        ([FIRST, turn("river of Bremerton", doc("Tarn"))], "Ilder", 1, "invented_information"),
        ([FIRST, turn("river town of the Guild", doc("Tarn"))], "Ilder", 1, "poor_query"),
    ],
)
def test_the_first_wrong_turn_is_named_without_giving_the_gold(searches, answer, step, error_type):
    attempt = attempt_of(*searches, Exchange(f"Answer: {answer}"))
    found = first_wrong_turn(Evidence.of(PROBLEM, attempt), answer)
    assert (found.step, found.error_type) == (step, error_type)
    assert GOLD not in found.explanation


def test_an_early_answer_is_trusted_only_where_few_turns_could_be_at_fault():
    def confidence(*searches):
        attempt = attempt_of(*searches, Exchange("Answer: Brenhaven"))
        return first_wrong_turn(Evidence.of(BARE, attempt), "Brenhaven").confidence

    assert confidence(FIRST) >= 0.8 > confidence(FIRST, turn("Brenhaven river", doc("Tarn")))


@pytest.mark.parametrize(
    ("gold", "result", "is_supported"),
    [
        ("Oskel", "It lies on the Oskel.", True),
        ("Oskel", "It lies near Oskelton.", False),
        ("standup", "He does stand-up comedy.", True),
        ("4", "It has four bridges.", True),
        ("12", "It was built in 1912.", False),
        ("May 2, 1915", "Born 2 May 1915.", True),
        ("yes", "It has four bridges.", True),
        ("yes", "None", False),
    ],
)
def test_a_right_answer_needs_support_in_a_result_and_not_in_a_query(gold, result, is_supported):
    log = f"Action: search[Lantern Guild {gold}]\nObservation: {result}\nAction: finish[{gold}]"
    doubt = unsupported_answer(replace(BARE, answer=gold), attempt_of(*split_inline(log)))
    assert (doubt is None) == is_supported


def test_a_passage_that_came_in_a_teachers_summary_was_retrieved():
    summary = turn("Lantern Guild", "Doc 1 (Untitled) It meets in Brenhaven.\n")
    assert unsupported_answer(PROBLEM, attempt_of(summary, SECOND, RIGHT)) is None
    assert unsupported_answer(PROBLEM, attempt_of(SECOND, RIGHT))


def test_a_comparison_needs_both_of_its_passages():
    problem = replace(PROBLEM, answer="yes")
    assert unsupported_answer(problem, attempt_of(FIRST, Exchange("yes")))
    assert not unsupported_answer(problem, attempt_of(FIRST, SECOND, Exchange("yes")))
    case = SearchCase(problem=problem, attempt=attempt_of(FIRST, SECOND, Exchange("no")))
    assert [case.is_settled_before(turn) for turn in range(3)] == [False, False, True]
    assert "no search" in unsupported_answer(BARE, attempt_of(RIGHT)).reason


@pytest.mark.parametrize(
    ("trace", "fact"),
    [
        ([FIRST, SECOND, RIGHT], None),
        ([FIRST, turn("Brenhaven", doc("Brenhaven"), "Now I search. Then I answer."), RIGHT], None),
        ([turn("brenhaven", doc("Brenhaven")), RIGHT], "Brenhaven"),
        ([FIRST, turn("brenhaven oskel", doc("Brenhaven")), RIGHT], GOLD),
        ([FIRST, turn("Brenhaven", doc("Brenhaven"), "It is near Mount Ardle."), RIGHT], "Ardle"),
        ([FIRST, SECOND, Exchange(f"It flooded in 1953.\nAnswer: {GOLD}")], "1953"),
    ],
)
async def test_nothing_trained_holds_a_fact_before_it_is_retrieved(trace, fact):
    case = Case(problem=PROBLEM, attempt=attempt_of(Exchange("Answer: Thames")))
    reason = await grounded(None, case, Proposal(as_turns(trace)))
    assert fact in reason if fact else reason is None
    assert bool(early_fact(PROBLEM, attempt_of(*trace))) == bool(fact)


async def test_only_a_reflection_may_repeat_the_mistakes_invention():
    case = Case(problem=PROBLEM, attempt=attempt_of(FIRST, Exchange("Answer: the Thames")))
    start = (*as_turns([FIRST]), *Exchange("Answer: the Thames").segments(Kind.ERROR))

    async def reason(kind):
        middle = trained("No result names the Thames.\n", kind, Origin.TEMPLATE)
        return await grounded(None, case, Proposal((*start, middle, *as_turns([SECOND, RIGHT]))))

    assert await reason(Kind.REFLECTION) is None
    assert "Thames" in await reason(Kind.FIX)


async def test_every_stored_result_is_the_tools_own():
    kit, forged = make_kit(lambda _: "", task=TASK), turn("Tarn", doc("Brenhaven"))

    async def reason(*trace, **fields):
        case = Case(problem=PROBLEM, attempt=attempt_of(FIRST, forged, RIGHT, **fields))
        return await real_results(kit, case, Proposal(as_turns([*trace, RIGHT])))

    assert await reason(FIRST, SECOND) is None
    assert "turn 1" in await reason(FIRST, forged)
    assert "turn 0" in await reason(turn("Tarn", f"{REPEATED}\n"))
    assert await reason(forged, source="log.jsonl") is None


async def test_each_injected_error_changes_one_turn_and_holds_only_real_results():
    kit, ways = make_kit(lambda _: "", task=TASK), set()
    right = attempt_of(FIRST, SECOND, RIGHT, answer=GOLD)
    for seed in range(3):
        async for trace, label in kit.kind.spoilt(kit, PROBLEM, right, random.Random(seed)):
            ways.add(label.kind)
            assert trace[: label.step] == [FIRST, SECOND][: label.step]
            assert trace[label.step] != [FIRST, SECOND, RIGHT][label.step]
            assert GOLD not in trace[-1].said
            case = Case(problem=PROBLEM, attempt=right)
            assert await real_results(kit, case, Proposal(as_turns(trace))) is None
    assert len(ways) >= 7


def test_a_generated_question_needs_every_one_of_its_hops():
    rows = list(multihop(200, seed=1))
    assert rows[:20] == list(multihop(20, seed=1)) != list(multihop(20, seed=2))
    for row in rows:
        texts = {title: text for title, (text,) in row["context"]}
        *firsts, last = (title for title, _ in row["supporting_facts"])
        assert len(texts) == 9
        if row["type"] == "comparison":
            years = {t: int(texts[t].partition("from ")[2][:4]) for t in (*firsts, last)}
            assert row["answer"] == min(years, key=years.get)
            continue
        assert row["answer"] in texts[last] and last in texts[firsts[-1]]
        assert last not in row["question"] and row["answer"] not in texts[firsts[-1]]
