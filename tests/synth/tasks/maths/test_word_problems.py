from corrigo.synth.tasks.maths.equations import equations, numbers
from corrigo.synth.tasks.maths.word_problems import word_problems


def test_every_reference_derives_its_gold_from_the_question_in_whole_positive_steps():
    for row in word_problems(650, seed=3):
        known = {number.value for number in numbers(row["question"])}
        steps = equations(row["solution"])
        assert len(steps) == row["step_count"]
        for step in steps:
            assert step.holds and step.value > 0 and step.value.denominator == 1, row
            assert {number.value for number in numbers(step.expression)} <= known, row
            known.add(step.value)
        assert steps[-1].value == int(row["answer"])


def test_a_seed_fixes_the_problems_and_a_larger_count_only_adds():
    assert list(word_problems(30, seed=1))[:20] == list(word_problems(20, seed=1))
    assert list(word_problems(20, seed=1)) != list(word_problems(20, seed=2))
