import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Origin
from corrigo.synth.reformulation.choices import in_style_of, make_choices
from corrigo.synth.reformulation.cloze import make_cloze
from corrigo.synth.reformulation.forms import form_of
from corrigo.synth.reformulation.gates import choice_fault, cloze_fault
from corrigo.synth.reformulation.hints import hints_for
from corrigo.synth.verifier import Verifier


@pytest.fixture(scope="module")
def verifier():
    verifier = Verifier()
    yield verifier
    verifier.close()


@pytest.mark.parametrize(
    ("gold", "shape"),
    [
        ("1,250", r"\d+"),
        ("-7", r"-\d+"),
        ("0.15", r"\d\.\d[1-9]"),
        (r"\dfrac34", r"\\frac\{\d+\}\{\d+\}"),
        (r"30^\circ", r"\d+\^\\circ"),
        ("52_8", r"[0-7]+_8"),
        (r"2\sqrt5", r"\d+\\sqrt\{\d+\}"),
        ("(3,4]", r"\(\d+,\d+\]"),
        ("(6,31,-1)", r"\(\d+,\d+,-\d+\)"),
        ("x^2+3x-6", r"x\^2\+\d+x-\d+"),
    ],
)
async def test_options_all_look_like_the_gold_and_only_one_is(verifier, gold, shape):
    choices = await make_choices(verifier, gold, {}, 4, "seed")
    assert all(re.fullmatch(shape, option) for option in choices.options), choices
    assert await verifier.aequal(gold, choices.options[choices.origins.index("gold")])
    assert await choice_fault(verifier, gold, choices.options) is None


async def test_a_distractor_equal_to_the_gold_is_never_offered(verifier):
    offered = {"2x+2": Origin.POLICY, "2+2x": Origin.POLICY, "2x+3": Origin.POLICY}
    for seed in "abc":
        options = (await make_choices(verifier, "2+2x", offered, 4, seed)).options
        assert "2x+2" not in options


async def test_position_size_and_roundness_do_not_give_the_gold_away(verifier):
    offered = dict.fromkeys(["7", "1234", "36"], Origin.POLICY)
    picked, draws = Counter(), 160
    for seed in range(draws):
        choices = await make_choices(verifier, "300", offered, 4, str(seed))
        values = [int(option) for option in choices.options]
        zeros = [len(option) - len(option.rstrip("0")) for option in choices.options]
        picked["position", values.index(300)] += 1
        picked["rank", sorted(values).index(300)] += 1
        picked["roundest"] += (max(zeros) == 2) / zeros.count(max(zeros))
    assert max(picked.values()) / draws < 0.36


async def test_the_policys_own_wrong_answers_are_preferred(verifier):
    offered = dict.fromkeys(["43", "52", "38", "61"], Origin.POLICY)
    sets = [await make_choices(verifier, "47", offered, 4, str(seed)) for seed in range(20)]
    assert sum(choices.origins.count("policy") for choices in sets) > 0.6 * 3 * len(sets)


@pytest.mark.parametrize(
    ("gold", "answer", "styled"),
    [
        ("18", r"\$1,200", "1200"),
        ("18", "36.0 apples", "36"),
        ("18", "2.5", None),
        ("18", "-4", None),
        (r"\$1.50", "3", r"\$3.00"),
        (r"\frac{1}{2}", r"\dfrac23", r"\frac{2}{3}"),
        (r"\frac{1}{2}", r"\frac{2}{6}", None),
        (r"\frac{1}{2}", "0.25", None),
        (r"\text{east}", "North", r"\text{north}"),
    ],
)
def test_a_models_answer_takes_the_golds_style_or_is_left_out(gold, answer, styled):
    form = in_style_of(form_of(gold), answer)
    assert (form and str(form)) == styled


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*"0123456789.,-/^_{}()x ", r"\frac", r"\sqrt"]), max_size=14))
def test_a_cloze_fits_its_gold_and_hides_half_to_four_fifths(parts):
    gold = "".join(parts)
    total = sum(len(number.replace(".", "")) for number in form_of(gold).numbers)
    cloze = make_cloze(gold, "seed")
    assert (cloze is None) == (total < 2)
    if cloze:
        assert cloze_fault(gold, cloze.pattern, cloze.blank) is None
        assert 0.5 <= cloze.pattern.count(cloze.blank) / total <= 0.8


async def test_the_gates_find_faulty_variants(verifier):
    assert "may equal" in await choice_fault(verifier, "3", ["3", "0.5", r"\frac{1}{2}", "4"])
    assert await choice_fault(verifier, "3", ["1", "2", "4", "5"]) == "0 options equal the gold"
    assert "does not fit" in cloze_fault("81720", "8_2__", "_")


def test_hints_grow_by_steps_and_stop_short_of_the_answer():
    reference = "He has 3*4=<<3*4=12>>12 pens.\nThen 12+5=17 pens.\nSo 17-12=5 more.\nThat is 5."
    problem = Problem(id="p", question="3, 4, 5?", answer="5", reference=reference, source="s")
    assert hints_for(problem) == ["He has 3*4=12 pens.", "He has 3*4=12 pens.\nThen 12+5=17 pens."]


async def test_a_small_gold_is_not_always_the_smallest_option_where_negatives_make_sense():
    from corrigo.synth.reformulation.perturbation import may_be_negative

    assert may_be_negative("Solve $x^3 = 1$.") and not may_be_negative("Ann spends $5 on 2 pens.")
    lowest = {}
    for signed in (True, False):
        sets = [
            await make_choices(Verifier(), "0", {}, 4, str(n), signed=signed) for n in range(24)
        ]
        lowest[signed] = sum(min(map(int, choices.options)) == 0 for choices in sets)
    assert lowest[False] == 24 and lowest[True] <= 12
