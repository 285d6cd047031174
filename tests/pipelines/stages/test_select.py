import random
from collections import Counter
from dataclasses import replace

import pytest

from corrigo.pipelines.stages import verify
from corrigo.storage.errors import UserError
from corrigo.storage.records.corrections import Correction
from corrigo.storage.records.diagnoses import Diagnosis
from corrigo.storage.records.segments import Segment
from corrigo.storage.records.variants import Variant
from tests.support.embedding import BagOfWords

WORKING = "I add the two amounts that the question gives, one after the other."
DOUBTS = "Wait, no. Hmm. " * 4


@pytest.fixture(autouse=True)
def model(monkeypatch):
    return BagOfWords(monkeypatch)


def question(number):
    chance = random.Random(number)
    words = [f"{chance.choice('bdfgklmp')}o{chance.choice('bdfgklmprstv')}a" for _ in range(12)]
    return f"{' '.join(words)} {number}?"


def tries(number, right, samples=4, working=WORKING, **columns):
    return [
        {
            "question": question(number),
            "answer": "7",
            "response": f"{working}{' So.' * at}\n\\boxed{{{7 if at < right else 8}}}",
            **columns,
        }
        for at in range(samples)
    ]


def build(builder, rows, **select):
    return builder.build({"attempts": builder.write("a.jsonl", rows), "select": select})


def numbers(builder, view):
    rows = builder.sql(f"SELECT p.question FROM {view} JOIN problems p ON p.id = problem_id")
    return sorted(int(row["question"].split()[-1][:-1]) for row in rows)


def drops(builder):
    return Counter(row["filter"] for row in builder.sql("FROM decisions WHERE NOT kept"))


@pytest.fixture
def plant(monkeypatch):
    """Add the records that `make` gives for each attempt, as a stage before selection would."""

    def plant(make):
        def run(build, verify=verify.run):
            verify(build)
            attempts = list(build.draft.rows("FROM attempts"))
            build.draft.add({record for attempt in attempts for record in make(attempt)})

        monkeypatch.setattr(verify, "run", run)

    return plant


def correction(attempt, family, reflection="That step is wrong. ", error="3 + 4 = 8. "):
    parts = (("error", error, False), ("reflection", reflection, True), ("fix", WORKING, True))
    return Correction(
        id=f"{attempt['id']}-{family}",
        attempt_id=attempt["id"],
        problem_id=attempt["problem_id"],
        family=family,
        method=family,
        prompt=f"{attempt['prompt']} {attempt['sample_index']}",
        segments=tuple(Segment(kind=k, text=t, train=on, origin="policy") for k, t, on in parts),
        finished=family != "intervention",
    )


def test_rl_takes_mixed_problems_and_those_with_too_few_samples_to_tell(builder):
    rows = [*tries(0, 0), *tries(1, 2), *tries(2, 4), *tries(3, 0, 1), *tries(4, 3, 3)]
    build(builder, rows)
    assert numbers(builder, "rl") == [1, 3, 4]
    assert builder.value("SELECT count(*) FROM decisions WHERE filter = 'rl_band' AND kept") == 2
    assert builder.value("SELECT count(*) FROM difficulty") == 5
    interval = (
        "SELECT [round(pass_low, 3), round(pass_high, 3)] FROM difficulty WHERE successes = 2"
    )
    assert builder.value(interval) == [0.15, 0.85]


def test_a_never_solved_problem_is_in_rl_if_it_has_a_ladder(builder, plant):
    def ladder(attempt):
        if question(0) in attempt["prompt"]:
            fields = {"problem_id": attempt["problem_id"], "prompt": "?", "answer": "7"}
            yield Variant(id="v", format="cloze", rung=0, start=True, **fields)

    plant(ladder)
    build(builder, [*tries(0, 0), *tries(1, 0), *tries(2, 2)])
    assert numbers(builder, "rl") == [0, 2]


def test_the_default_band_gives_way_but_a_chosen_one_stands(builder):
    rows = [*tries(0, 0), *tries(1, 4)]
    build(builder, rows)
    assert (numbers(builder, "rl"), numbers(builder, "sft")) == ([0, 1], [1] * 4)
    assert "rl_band" in builder.messages.warnings[-1]
    build(builder, rows, rl_band=[0.2, 0.6])
    assert numbers(builder, "rl") == []


def test_the_split_by_difficulty_puts_no_problem_in_both(builder):
    build(builder, [*tries(1, 1), *tries(2, 2), *tries(3, 3)], sft_from=0.5)
    assert (numbers(builder, "rl"), numbers(builder, "sft")) == ([1], [2, 2, 3, 3, 3])


def test_pass_rates_of_two_models_are_never_pooled(builder):
    rows = [
        *tries(0, 0, 8, model="weak"),
        *tries(1, 4, 8, model="weak"),
        *tries(0, 2, model="strong"),
        *tries(1, 4, model="strong"),
    ]
    build(builder, rows)
    assert numbers(builder, "rl") == [1]
    assert any("those of weak" in note for note in builder.messages.notes)
    build(builder, rows, model="strong")
    assert numbers(builder, "rl") == [0]
    with pytest.raises(UserError, match="Did you mean `strong`"):
        build(builder, rows, model="strnog")


def test_a_problem_keeps_several_solutions_and_every_way_of_working_before_a_second(builder):
    alike = tries(0, 12, 12)
    others = [tries(0, 1, 1, f"{WORKING * 3} So {a} + {7 - a} is it.")[0] for a in (1, 2, 3)]
    build(builder, [*alike, *others, *tries(0, 1, 1, working="")])
    assert drops(builder) == {"per_problem": 11, "bare_answer": 1}
    texts = {row["text"] for row in builder.sql("SELECT segments[1].text AS text FROM sft")}
    assert len(texts) == 4 and texts > {row["response"] for row in others}


def test_a_bare_answer_stays_where_no_example_shows_any_working(builder):
    build(builder, tries(0, 1, 1, working=""))
    assert numbers(builder, "sft") == [0]


@pytest.mark.parametrize(
    ("reply", "kept"),
    [
        ("Based on the information provided, the boxer will weigh 7 kg on that day.", False),
        ("The tree had $7.00 worth of ripe apples on it to begin with.\n", False),
        ("The tree had 3 + 4 = 7 ripe apples on it.", True),
        ("It had three ripe apples and then four more. So it had 7.", True),
    ],
)
def test_a_sentence_that_only_states_the_answer_goes_if_even_a_wrong_attempt_works_it_out(
    builder, reply, kept
):
    right = {"question": question(0), "answer": "7", "response": reply}
    build(builder, [right, *tries(0, 0, 2)])
    assert numbers(builder, "sft") == [0] * kept
    assert drops(builder) == ({} if kept else {"bare_answer": 1})


def test_a_short_answer_that_is_recalled_needs_no_working(builder):
    asked = {"question": "Who wrote the novel Emma?", "answer": "Jane Austen"}
    replies = ["Answer: Jane Austen", "It is from 1815, and by a Bronte.\nAnswer: Emily Bronte"]
    rows = builder.write("a.jsonl", [{**asked, "response": reply} for reply in replies])
    builder.build({"attempts": rows, "task": {"kind": "qa"}, "select": {}})
    assert builder.sql("SELECT segments[1].text AS text FROM sft") == [{"text": replies[0]}]


def test_the_chosen_model_s_solutions_go_before_another_s(builder):
    rows = [*tries(0, 8, 8, model="other"), *tries(0, 2, 2, f"Well. {WORKING}", model="own")]
    build(builder, rows, model="own", per_problem=2)
    assert builder.sql("SELECT model FROM sft JOIN attempts USING (id)") == [{"model": "own"}] * 2


def test_only_a_share_of_the_easy_problems_stays_if_asked(builder):
    rows = [row for number in range(10) for row in tries(number, 4)]
    build(builder, [*rows, *tries(10, 3)], easy_share=0.2, per_problem=1)
    assert drops(builder) == {"per_problem": 32, "always_solved": 8}


def test_corrections_fill_only_the_places_that_right_samples_leave(builder, plant):
    def corrected(attempt):
        if attempt["verdict"] == "wrong":
            yield correction(attempt, "rollback")

    plant(corrected)
    build(builder, [*tries(0, 0, 8), *tries(1, 3, 8), *tries(2, 5, 8)])
    assert numbers(builder, "(FROM sft WHERE family = 'plain')") == [1] * 3 + [2] * 4
    assert numbers(builder, "(FROM sft WHERE family <> 'plain')") == [0] * 4 + [1]


@pytest.mark.parametrize(
    ("working", "thinking", "select", "kept"),
    [
        (DOUBTS, True, {}, 1),
        (f"{DOUBTS}</think>", False, {}, 1),
        (f"{DOUBTS}</think>", True, {"max_hesitations": 3}, 0),
    ],
)
def test_doubt_in_a_thought_is_no_hesitation(builder, working, thinking, select, kept):
    attempts = builder.write("a.jsonl", tries(0, 1, 1, working))
    builder.build({"attempts": attempts, "task": {"thinking": thinking}, "select": select})
    assert builder.value("SELECT count(*) FROM sft") == kept


def test_a_long_thought_may_come_back_to_its_phrases_but_not_loop(builder):
    stretch = " ".join(f"w{n}" for n in range(1000))
    looping = f"{stretch} {'and so it goes on ' * 400}"
    build(builder, [*tries(0, 1, 1, f"{stretch} " * 5), *tries(1, 1, 1, looping)])
    assert numbers(builder, "sft") == [0]


def test_faulty_responses_are_dropped_with_their_reasons(builder):
    workings = [DOUBTS, "and so it goes on " * 20, "<|im_start|>" + WORKING, WORKING]
    workings.append(" ".join(map(str, range(120))))
    rows = [row for n, text in enumerate(workings) for row in tries(n, 1, 1, text)]
    build(builder, rows, max_words=110)
    assert drops(builder) == {"hesitation": 1, "repetition": 1, "malformed": 1, "length": 1}
    assert numbers(builder, "sft") == [3]


def test_reflections_and_masked_errors_may_hesitate(builder, plant):
    plant(lambda attempt: [correction(attempt, "reflection", DOUBTS, DOUBTS + "again " * 90)])
    build(builder, tries(0, 2), render="reflection", per_problem=1)
    # Of the two correct attempts one is surplus, which is no reason to drop its correction.
    assert builder.value("SELECT count(*) FROM sft WHERE family = 'reflection'") == 4


def test_a_lone_step_is_trained_on_only_if_it_clearly_leads_its_control(builder, plant):
    def step(attempt):
        successes, control = [(2, 0), (1, 0), (4, 4), (4, 1)][attempt["sample_index"]]
        counts = {"successes": successes, "control_successes": control}
        return [replace(correction(attempt, "intervention"), **counts)]

    plant(step)
    build(builder, tries(0, 0))
    assert drops(builder) == {"unproven": 2}
    kept = "SELECT list(successes ORDER BY successes) FROM corrections SEMI JOIN sft USING (id)"
    assert builder.value(kept) == [2, 4]
    build(builder, tries(0, 0), render="reflection")
    assert not drops(builder)


def test_a_budget_is_shared_equally_and_leaves_no_family_out(builder, plant):
    def corrected(attempt):
        if attempt["verdict"] == "wrong":
            rare = attempt["sample_index"] == 1
            yield correction(attempt, "reflection")
            yield Diagnosis(
                attempt_id=attempt["id"],
                problem_id=attempt["problem_id"],
                error_type="counting" if rare else "calculation",
                first_error_step=0,
                locator="arithmetic",
                confidence=1,
                explanation="",
            )
            if rare and question(0) in attempt["prompt"]:
                yield correction(attempt, "intervention")

    plant(corrected)
    rows = [r for n in range(40) for r in tries(n, 1, subject="ab"[n < 10])]
    build(builder, rows, size=25, render="reflection")
    kept = builder.sql(
        "SELECT family, error_type, meta ->> 'subject' AS subject FROM sft "
        "LEFT JOIN diagnoses USING (attempt_id) JOIN attempts a ON a.id = sft.attempt_id"
    )
    assert sorted(Counter(row["subject"] for row in kept).values()) == [12, 13]
    types = Counter(row["error_type"] for row in kept if row["family"] == "reflection")
    assert min(types["counting"], types["calculation"]) >= 5
    assert builder.value("SELECT count(match_id) FROM decisions WHERE filter = 'budget'") == 136
    build(builder, rows, size=3, render="reflection")
    assert builder.value("SELECT count(DISTINCT family) FROM sft") == 3


def test_a_token_budget_is_filled_but_not_passed(builder):
    rows = [row for number in range(20) for row in tries(number, 1)]
    build(builder, rows, tokens=500)
    sizes = builder.sql("SELECT ceil(length(prompt || segments[1].text) / 3) + 10 AS n FROM sft")
    assert 500 - sizes[0]["n"] < sum(row["n"] for row in sizes) <= 500
    build(builder, rows, tokens=5)
    assert numbers(builder, "sft") == []
    assert "every plain example" in builder.messages.warnings[-1]


def test_selection_is_afresh_stable_and_loads_no_model_twice(builder, model):
    rows = [row for number in range(404) for row in tries(number, 1, 2)]
    build(builder, rows[:800], size=100)
    before, splits = set(numbers(builder, "sft")), builder.sql("FROM placements")
    assert not build(builder, rows[:800], size=100).changed
    assert model.loads == 1
    build(builder, rows, size=100)
    assert len(before - set(numbers(builder, "sft"))) <= 8
    after = builder.sql("FROM placements")
    assert all(placement in after for placement in splits)
    build(builder, rows)
    assert len(numbers(builder, "sft")) == 404


def test_a_split_never_parts_a_family_as_it_grows(builder):
    def members(count):
        return [
            {**row, "question": f"{question(family)} And {extra}?"}
            for family in range(30)
            for extra in range(count)
            for row in tries(family, 1, 1)
        ]

    families = "SELECT DISTINCT family_id, split FROM placements ORDER BY ALL"
    build(builder, members(2), validation=0.3)
    before = builder.sql(families)
    assert len(before) == 30
    assert 4 <= sum(row["split"] == "validation" for row in before) <= 14
    build(builder, members(4), validation=0.3)
    assert builder.sql(families) == before


def test_conditions_filter_examples_and_rl_problems(builder):
    rows = [row for n in range(3) for row in tries(n, 2, level=n or None)]
    build(builder, rows, where="(meta ->> 'level')::INT = 1 -- $x", rl_where="question LIKE '% 2?'")
    assert (numbers(builder, "sft"), numbers(builder, "rl")) == ([1, 1], [2])
    assert drops(builder)["where"] == 4


def test_a_function_may_say_why_it_drops_a_row(builder, monkeypatch):
    (builder.folder / "own_filters.py").write_text(
        "def hard(row): return row['meta']['level'] > 0 or 'Too low.'\n"
        "def silent(row): pass\n"
        "def broken(row): return row['nothing']\n"
    )
    monkeypatch.syspath_prepend(builder.folder)
    rows = [row for n in range(2) for row in tries(n, 1, level=n)]
    build(builder, rows, where="own_filters:hard")
    assert builder.sql("SELECT reason FROM decisions") == [{"reason": "Too low."}]
    for name, message in (("silent", "returned None"), ("broken", "KeyError")):
        with pytest.raises(UserError, match=message):
            build(builder, rows, where=f"own_filters:{name}")


@pytest.mark.parametrize(
    "where", ["pass_rat > 0", "pass_rate >", "pass_rate", "true); SELECT (1", "absent:keep"]
)
def test_a_bad_condition_stops_the_build_before_it_writes(builder, where):
    with pytest.raises(UserError, match=r"select\.where|absent"):
        build(builder, tries(0, 1), where=where)
    assert not builder.corpus.exists()


def test_problems_without_attempts_all_go_to_rl(builder):
    rows = [{"question": question(number), "answer": "7"} for number in range(3)]
    builder.build({"problems": builder.write("p.jsonl", rows), "select": {"size": 2}})
    assert numbers(builder, "rl") == [0, 1, 2]
