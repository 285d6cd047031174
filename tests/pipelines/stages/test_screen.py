import hashlib
from pathlib import Path

import pytest

from corrigo.storage.errors import UserError
from tests.support.embedding import BagOfWords

STORY = "{} picked {} pears in the orchard and {} plums in the garden behind the old mill. {}"
TOTAL = "How many pieces of fruit did she pick in all?"
FERRY = "A ferry carries 46 cars on each crossing and crosses 9 times a day. How many cars is that?"


@pytest.fixture(autouse=True)
def model(monkeypatch):
    return BagOfWords(monkeypatch)


def story(pears, plums, name="Mira"):
    return STORY.format(name, pears, plums, TOTAL), pears + plums


def build(builder, problems, name="p.jsonl", extra=None, **screen):
    rows = [{"question": question, "answer": str(answer)} for question, answer in problems]
    return builder.build({"problems": builder.write(name, rows), "screen": screen, **(extra or {})})


def rulings(builder):
    """By the line of the problem: the filter, and the line of the problem that it matched."""
    rows = builder.sql(
        "SELECT p.line, filter, m.line AS matched FROM decisions d JOIN problems p "
        "ON p.id = subject_id LEFT JOIN problems m ON m.id = match_id WHERE stage = 'screen' "
        "AND filter <> 'family'"
    )
    return {row["line"]: (row["filter"], row["matched"]) for row in rows}


def in_use(builder):
    rows = builder.sql("SELECT question FROM problems WHERE id NOT IN (FROM dropped)")
    return {row["question"] for row in rows}


def test_each_kind_of_duplicate_names_the_problem_that_stays(builder):
    question, gold = story(12, 30)
    shuffled = " ".join(reversed(question.replace("?", "").replace(".", "").split()))
    build(
        builder,
        [
            (question, gold),
            (question.upper().replace("?", " ?"), "42.0"),
            story(12, 30, "Helen"),
            (shuffled, gold),
            (FERRY, 414),
        ],
    )
    assert rulings(builder) == {
        2: ("exact_duplicate", 1),
        3: ("near_duplicate", 1),
        4: ("semantic_duplicate", 1),
    }
    assert builder.value("SELECT count(*) FROM problems") == 5
    assert builder.value("SELECT count(*) FROM scope") == 2


@pytest.mark.parametrize(
    "pair",
    [
        [story(12, 30), story(13, 31)],
        [story(12, 30), story(20, 22)],
        [story(12, 30), (STORY.format("Mira", 12, 30, "How many more plums than pears?"), 18)],
        [story(12, 0), (STORY.format("Mira", 12, 0, "How many more pears than plums?"), 12)],
        [("Solve x+1=5.", 4), ("Solve x-1=5.", 6)],
        [("What is 2+2?", 4), ("What is 2*2?", 4)],
        [("Does $x^2 + 7$ have a root?", "no"), ("Does $7x^2 + 2$ have a root?", "no")],
        [("Is (6 - 2) - 1 odd?", "yes"), ("Is 6 - (2 - 1) odd?", "yes")],
        [(f"{FERRY * 2} Is the count {word}?", "yes") for word in ("even", "composite")],
        [("What is 1.5 times 2?", 3), ("What is 15 times 2?", 30)],
        [(FERRY * 9 + "Name the red planet.", "B"), (FERRY * 9 + "Who wrote odes?", "B")],
    ],
)
def test_other_numbers_or_another_question_make_no_duplicate(builder, pair):
    build(builder, pair)
    assert rulings(builder) == {}


def test_one_question_with_two_golds_is_reported_and_kept(builder):
    build(builder, [(FERRY, 414), (FERRY.lower(), 404), (FERRY.upper(), 404)])
    assert rulings(builder) == {2: ("conflicting_gold", 1), 3: ("exact_duplicate", 2)}
    assert builder.value("SELECT count(*) FROM scope") == 2
    assert any("different golds" in warning for warning in builder.messages.warnings)


def test_a_conflict_is_seen_through_thousands_separators(builder):
    build(builder, [("Add 64,535 and 522.", 65057), ("Add 64535 and 522 .", 64013)])
    assert rulings(builder) == {2: ("conflicting_gold", 1)}


def test_a_duplicate_is_found_inside_a_large_family(builder):
    family = [story(n, n + 7) for n in range(2, 300)]
    build(builder, [*family, story(150, 157, "Helen")])
    assert rulings(builder) == {299: ("near_duplicate", 149)}


def test_a_family_is_capped_across_builds(builder):
    build(builder, [story(n, 50) for n in (2, 3)], family_cap=3)
    build(builder, [(FERRY, 414), *(story(n, 50) for n in (4, 5, 6))], "more.jsonl", family_cap=3)
    assert in_use(builder) == {FERRY, *(story(n, 50)[0] for n in (2, 3, 4))}


def test_what_is_held_wins_even_when_the_rules_change(builder):
    old, new = story(12, 30), story(12, 30, "Helen")
    build(builder, [old])
    build(builder, [new, old], "a.jsonl")
    assert in_use(builder) == {old[0]}
    build(builder, [new, old], "a.jsonl", near=0.75)
    assert in_use(builder) == {old[0]}
    build(builder, [new, old], "a.jsonl", dedup=False)
    assert in_use(builder) == {old[0], new[0]}


def test_a_duplicate_comes_back_when_its_original_is_withdrawn(builder):
    problems = [story(12, 30), story(12, 30, "Helen")]
    build(builder, problems)
    first = builder.value("SELECT id FROM problems WHERE line = 1")
    overrides = builder.write("overrides.jsonl", [{"id": first, "withdraw": True}])
    build(builder, problems, extra={"overrides": overrides})
    assert in_use(builder) == {problems[1][0]}
    assert not build(builder, problems, extra={"overrides": overrides}).changed


def test_an_unchanged_build_loads_no_model_and_more_problems_embed_only_themselves(builder, model):
    problems = [story(12, 30), story(12, 30, "Helen"), story(5, 6)]
    test = builder.write("test.jsonl", [{"question": FERRY}])
    build(builder, problems, decontaminate=[test])
    model.loads, model.texts = 0, []
    assert not build(builder, problems, decontaminate=[test]).changed
    assert model.loads == 0
    build(builder, [*problems, story(7, 8)], decontaminate=[test])
    assert model.texts == [story(7, 8)[0]]


def test_dedup_without_semantic_needs_no_model(builder, model):
    build(builder, [story(12, 30), story(12, 30, "Helen")], semantic=None)
    assert (rulings(builder), model.loads) == ({2: ("near_duplicate", 1)}, 0)


def test_a_language_that_the_model_does_not_know_is_not_embedded_and_is_reported(builder, model):
    question = "Lena hat 14 Murmeln und verliert 6 davon. Wie viele Murmeln hat sie noch?"
    other = "Tom hat 9 Äpfel und kauft 8 dazu. Wie viele Äpfel hat er jetzt?"
    test = builder.write("test.jsonl", [{"question": other}])
    problems = [(question, 8), (question.replace("Lena", "Pia"), 8), (other.replace("9", "5"), 13)]
    build(builder, [*problems, (FERRY, 414)], decontaminate=[test])
    assert rulings(builder) == {2: ("near_duplicate", 1), 3: ("contamination", None)}
    assert FERRY in model.texts and question not in model.texts
    assert any("language of 4 of 5" in warning for warning in builder.messages.warnings)


def test_a_changed_evaluation_set_is_applied_to_old_problems(builder):
    problems = [story(12, 30), (FERRY.replace("46", "52"), 468)]
    test = builder.write("test.jsonl", [{"question": "What is the capital of Peru?"}])
    build(builder, problems, decontaminate=test)
    assert rulings(builder) == {}
    builder.write("test.jsonl", [{"question": "What is the capital of Peru?"}, {"question": FERRY}])
    outcome = build(builder, problems, decontaminate=test)
    assert builder.sql("SELECT filter, kept, match_id FROM decisions") == [
        {"filter": "contamination", "kept": False, "match_id": f"{test}:2"}
    ]
    inputs = {given.source: given.sha256 for given in outcome.manifest.inputs}
    assert inputs[test] == hashlib.sha256(Path(test).read_bytes()).hexdigest()


def test_no_token_is_spent_on_a_dropped_problem(builder):
    rows = [{"question": q, "answer": str(a)} for q, a in (story(1, 2), story(1, 2, "Helen"))]
    recipe = {"problems": builder.write("p.jsonl", rows), "screen": {}, "generate": {"samples": 1}}
    builder.build(recipe, policy=lambda _: r"\boxed{3}")
    assert len(builder.policy.requests) == 1


@pytest.mark.parametrize("rows", [None, [], [{"colour": 3}]])
def test_an_unusable_evaluation_set_stops_the_build_before_it_writes(builder, rows):
    test = str(builder.folder / "test.jsonl") if rows is None else builder.write("test.jsonl", rows)
    with pytest.raises(UserError, match=r"screen\.decontaminate: .*test\.jsonl"):
        build(builder, [story(1, 2)], decontaminate=[test])
    assert not builder.corpus.exists()
