import json
import random

from corrigo.pipelines.comparison.results import detectable_gain, result_of
from corrigo.storage.records.training import Run, Score


def evaluation(outcomes):
    return Run(
        id="",
        stage="eval",
        model="",
        metrics=json.dumps({"mean_tokens": 1, "truncated": 0, "no_answer": 0}),
        scores=[Score(problem_id=str(i), samples=1, successes=o) for i, o in enumerate(outcomes)],
        finished="",
        seconds=0,
    )


def over_plain(plain, default):
    runs = {"base": plain[:1], "plain": plain, "default": default}
    runs = {arm: list(map(evaluation, seeds)) for arm, seeds in runs.items()}
    return result_of("default", runs)["over_plain"]


def test_equal_arms_are_told_apart_at_most_one_time_in_twenty():
    draw, alarms = random.Random(0), 0
    for _ in range(200):
        chances = [draw.random() for _ in range(60)]
        arms = [[[int(draw.random() < c) for c in chances] for _ in range(3)] for _ in range(2)]
        alarms += over_plain(*arms)["outcome"] != "no difference shown"
    assert alarms <= 10


def test_one_lucky_seed_shows_no_difference():
    usual, lucky = [1] * 500 + [0] * 500, [1] * 700 + [0] * 300
    assert over_plain([usual] * 3, [usual, usual, lucky])["outcome"] == "no difference shown"
    assert over_plain([usual] * 3, [lucky] * 3)["outcome"] == "better"
    assert over_plain([lucky] * 3, [usual] * 3)["outcome"] == "worse"


def test_the_detectable_gain_falls_with_the_root_of_the_problems():
    assert [round(100 * detectable_gain(size), 1) for size in (620, 1740)] == [5.0, 3.0]
