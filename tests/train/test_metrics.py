import random
from itertools import combinations
from statistics import fmean

import pytest

from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.training import Score
from corrigo.synth.pass_rates import mean_rate, paired_gain, pass_at_k
from corrigo.synth.verifier import Verifier
from corrigo.train import credit, metrics
from corrigo.train.curriculum import Curriculum, Ladder, Rung

VERIFIER = Verifier()


def samples(*responses):
    rulings = [VERIFIER.check("7", response) for response in responses]
    return [
        Attempt(
            id="",
            problem_id="p",
            model="m",
            sample_index=0,
            prompt="",
            response=response,
            verdict=ruling.verdict,
            answer=ruling.answer,
        )
        for response, ruling in zip(responses, rulings, strict=True)
    ]


@pytest.mark.parametrize("successes", range(7))
def test_pass_at_k_is_the_mean_over_all_subsets(successes):
    outcomes = [index < successes for index in range(6)]
    for k in (1, 2, 4, 6):
        assert pass_at_k(6, successes, k) == pytest.approx(
            fmean(map(any, combinations(outcomes, k)))
        )


@pytest.mark.parametrize("problems", [12, 100])
def test_intervals_cover_the_truth_about_as_often_as_they_claim(problems):
    rng, single, paired = random.Random(0), [], []
    for _ in range(300):
        chances = [rng.choice([0, 0, 0.2, 0.8]) for _ in range(problems)]
        before, after = (
            [fmean(rng.random() < chance + lift for _ in range(4)) for chance in chances]
            for lift in (0, 0.1)
        )
        rate, gain = mean_rate(before, 4), paired_gain(before, after)
        single.append(rate.low <= 0.25 <= rate.high)
        paired.append(gain.low <= 0.1 <= gain.high)
    assert 0.91 <= fmean(single) < 1 and fmean(paired) >= 0.93
    assert rate.high - rate.low < 2 / problems**0.5 and gain.high - gain.low < 2 / problems**0.5


def test_agreement_among_a_few_problems_proves_little():
    assert mean_rate([0.0] * 5, 4).high > 0.4
    assert paired_gain([0.0] * 5, [0.0] * 5).high > 0.3


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        (("7", "7", "8"), 1),
        (("7", "0.5", "1/2"), 0),
        (("7", "8", "9", "7.0", "8"), 0.5),
        (("8",), 0),
    ],
)
def test_a_majority_counts_equal_answers_together_and_splits_a_tie(answers, expected):
    votes = samples(*(f"\\boxed{{{answer}}}" for answer in answers))
    assert metrics.measure([votes], VERIFIER)["majority"] == expected


def test_self_correction_needs_a_doubt_and_then_the_gold():
    measured = metrics.measure(
        [
            samples(
                "\\boxed{8}. Wait, that is off. 3 + 4 = 7. \\boxed{7}",
                "Hmm. I miscalculated. \\boxed{9}",
                "They wait 7 minutes for the right bus. \\boxed{7}",
                "She got 3 wrong answers. \\boxed{3}",
            )
        ],
        VERIFIER,
    )
    assert (measured["reflection"], measured["self_correction"]) == (0.5, 0.25)
    assert (measured["pass@1"], measured["pass@4"]) == (0.5, 1)


def test_a_comparison_names_what_was_gained_and_lost_among_shared_problems():
    def scores(**successes):
        return [Score(problem_id=key, samples=2, successes=n) for key, n in successes.items()]

    compared = metrics.compare(scores(a=0, b=1, c=1, d=2), scores(a=2, b=0, c=2, e=2))
    assert (compared["gained"], compared["lost"]) == (["a"], ["b"])
    assert compared["gain"] == pytest.approx(1 / 3)


def test_the_branching_factor_counts_tokens_up_to_95_percent():
    import torch

    from corrigo.train.branching import open_tokens

    chances = torch.tensor([[0.97, 0.01, 0.01, 0.01], [0.02, 0.5, 0.02, 0.46], [0.25] * 4])
    assert open_tokens(chances.log()).tolist() == [1, 2, 4]


def test_promotion_waits_for_enough_decided_rollouts_and_never_goes_back():
    rungs = tuple(Rung(name, name, "7") for name in ("choice4", "cloze", "open"))
    curriculum = Curriculum([Ladder("p", rungs, 0)], promote_at=0.5, promote_after=4)

    def after(*outcomes):
        curriculum.record(("p", outcome) for outcome in outcomes)
        return curriculum.rung("p").format

    assert after(True, True, True, None, None) == "choice4"
    assert after(False) == "cloze"
    assert after(False, False, False, True) == "cloze"
    assert after(True, True, False, False) == "open"
    assert after(*[True] * 4) == after(*[False] * 4) == "open"
    assert curriculum.counts() == {"choice4": 0, "cloze": 0, "open": 1}


def test_an_undecided_rollout_earns_no_credit_and_gives_no_signal():
    assert credit.amplified([1, 0, None, 0.75, 0.25]) == [1, -0.5, 0, 0.75, -0.25]
    assert not credit.has_signal([1.0, None, 1.0])
    assert credit.pivots([[1, 2], [1, 2], [1, 3]], [1.0, None, 0.0]) == [1, 0, 1]
