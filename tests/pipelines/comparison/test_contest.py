import json

import pytest

from corrigo.pipelines.comparison.estimate import plan
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.report.page import render
from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.history import versions
from corrigo.terminal.comparison_summary import print_comparison, print_plan
from tests.support.comparing import Rig, has_corrections, sums


@pytest.fixture
def rig(builder, monkeypatch):
    return Rig(builder, monkeypatch)


def said(capsys):
    return " ".join(capsys.readouterr().out.split())


def test_a_planted_gain_is_found_at_equal_budgets_and_a_second_run_is_free(rig, builder, capsys):
    rig.skill = lambda job: 0.7 if has_corrections(job) else 0.5
    print_comparison(runs := rig.run())
    results = rig.results()
    assert list(results) == ["base", "plain", "default"]
    default, plain = results["default"], results["plain"]
    assert default["outcome"] == "better" and default["gain_low"] < 0.2 < default["gain_high"]
    assert default["gained"] > default["lost"] > 0
    assert 0 < default["gained_unsolved"] < default["gained"]
    assert "`default` is best" in said(capsys)

    spent = "SELECT sum(completion_tokens) FROM attempts"
    on_corrections = builder.value("SELECT sum(generated_tokens) FROM method_yield")
    assert builder.value(spent) < default["generated_tokens"]
    assert default["generated_tokens"] <= builder.value(spent) + on_corrections
    assert builder.value(spent, plain["version"]) == plain["generated_tokens"]
    reply = builder.value("SELECT max(completion_tokens) FROM attempts")
    assert 0 <= plain["generated_tokens"] - default["generated_tokens"] < reply
    assert builder.value("SELECT count(*) FROM corrections", plain["version"]) == 0
    assert versions.latest(builder.store).name == default["version"] == "v1"
    assert sorted(job.sft.seed for job in rig.jobs) == [0, 0, 1, 1]
    tested = [r for r in rig.requests() if "times 12" in r.messages[-1].content]
    assert len(tested) == 5 * 300 and {r.sampling.temperature for r in tested} == {0}

    page = render(builder.store, versions.latest(builder.store))
    assert "over plain, with paired 95% intervals" in page and "On test: 300 problems" in page

    asked = len(rig.requests())
    assert rig.run() == runs
    assert (len(rig.requests()), len(rig.jobs)) == (asked, 4)
    assert versions.version_numbers(builder.store) == [1, 2] and not rig.messages.warnings


def test_equal_arms_show_no_difference_and_a_used_test_is_named(rig, capsys):
    print_comparison(rig.run(compare={"seeds": 3, "split_test": True}))
    default = rig.results()["default"]
    assert default["outcome"] == "no difference shown" and default["problems"] == 300
    assert default["gained"] > 30 < default["lost"]
    assert "no difference shown" in said(capsys)
    assert sum("times 12" in r.messages[-1].content for r in rig.requests()) == 3 * 300
    assert not rig.messages.warnings
    rig.run(compare={"seeds": 1})
    assert "earlier comparison" in rig.messages.warnings[-1]


def test_arms_and_settings_are_chosen_on_validation_and_the_dearest_sets_the_budget(rig, builder):
    rig.skill = lambda job: 0.95 if job.dpo else 0.7 if job.sft.learning_rate == 2e-4 else 0.3
    compare = {
        "seeds": 1,
        "validation": builder.write("validation.jsonl", sums(range(380, 460))),
        "tune": {"train.sft.learning_rate": [1e-4, 2e-4]},
        "arms": {"pairs": {"train.dpo": {}, "select.pairs": 2}, "more": {"generate.samples": 5}},
    }
    rig.run(testing=False, compare=compare)
    chosen = rig.results("validation")
    assert rig.results() == {} and not any("is 100 " in str(r.messages) for r in rig.requests())
    assert json.loads(chosen["plain"]["changes"]) == {"train.sft.learning_rate": 2e-4}
    assert chosen["default"]["generated_tokens"] < chosen["more"]["generated_tokens"]
    assert chosen["plain"]["generated_tokens"] == chosen["more"]["generated_tokens"]
    assert chosen["pairs"]["trained_tokens"] > chosen["default"]["trained_tokens"] > 0

    trained = len(rig.jobs)
    rig.run(compare=compare)
    assert list(rig.results()) == ["base", "plain", "default", "pairs"] and len(rig.jobs) == trained
    assert rig.results()["pairs"]["problems"] == 280


def test_a_test_problem_that_is_trained_on_is_left_out(rig, builder):
    trained = map(json.loads, (builder.folder / "problems.jsonl").read_text().splitlines())
    test = builder.write("leaky.jsonl", [*sums(range(100, 110)), *trained])
    rig.run(evaluate={"problems": test}, compare={"seeds": 1})
    assert rig.results()["default"]["problems"] == 10
    assert "24 of the 34 test problems overlap" in rig.messages.warnings[-1]


def test_every_variant_of_a_trained_problem_is_left_out(rig, builder):
    story = (
        "Odile bakes {} trays of rolls each morning for the hotel across the river, and every tray "
        "holds {} rolls. How many rolls does she carry over the bridge?"
    )
    trained, *variants = (
        {"question": story.format(n, 12), "answer": 12 * n} for n in range(31, 35)
    )
    rig.run(
        problems=builder.write("story.jsonl", [*sums(range(500, 520)), trained]),
        evaluate={"problems": builder.write("leaky.jsonl", [*sums(range(100, 110)), *variants])},
        compare={"seeds": 1},
    )
    assert rig.results()["default"]["problems"] == 10


def test_a_test_on_problems_that_arms_were_tried_on_is_named(rig):
    unnamed = {"evaluate": {}, "select": {"validation": 0.5}, "compare": {"seeds": 1}}
    rig.run(testing=False, **unnamed)
    assert not rig.messages.warnings
    rig.run(**unnamed)
    assert "earlier comparison" in rig.messages.warnings[-1]


def test_an_arm_that_a_budget_cut_short_is_not_compared(rig):
    with pytest.raises(CorrigoError, match="`default` is not whole"):
        rig.run(budget={"tokens": 600}, generate={"samples": 2, "max_tokens": 30})
    assert not rig.jobs


@pytest.mark.parametrize(
    ("compare", "fault"),
    [
        ({"arms": {"plain": {}}}, "`plain` is always there"),
        ({"arms": {"a": {"select.rendr": "path"}}}, "arm `a`: unknown key `select.rendr`"),
        ({"arms": {"a": {"task": {"system": "Hi"}}}}, "changes `task`"),
        ({"arms": {"a": {"train.sft.lerning_rate": 1}}}, "learning_rate"),
        ({"tune": {"select.per_problem": [1, 2]}}, "Make it an arm"),
        ({"tune": {"train.dpo.beta": [1, 2]}}, "no arm has that section"),
        ({"validation": "absent.jsonl"}, "absent.jsonl"),
    ],
)
def test_a_faulty_comparison_is_refused_before_any_token(rig, compare, fault):
    with pytest.raises(UserError, match=fault):
        rig.run(compare=compare)
    assert not rig.requests()


def test_a_dry_run_asks_nothing_and_says_what_the_test_could_detect(rig, builder, capsys):
    planned = plan(load_recipe(rig.recipe), str(builder.corpus), rig.messages)
    print_plan(planned)
    assert planned.tokens["plain"] == planned.tokens["default"] > 0
    assert (planned.trainings, planned.replies) == (4, 5 * 300)
    assert "300 problems can detect a gain of about 7.2 points" in said(capsys)
    assert not rig.requests() and not versions.version_numbers(builder.store)

    limited = rig.recipe | {"evaluate": {"limit": 5}, "select": {"validation": 0.5}}
    assert plan(load_recipe(limited), str(builder.corpus), rig.messages).test == 5
