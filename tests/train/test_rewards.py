import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from corrigo.train.rewards import Correctness


def test_only_a_correct_answer_earns_a_reward_in_any_thread():
    completions = [
        "\\boxed{2\\sqrt{2}}",
        "\\boxed{3}\n\nWait, it is \\boxed{\\sqrt{8}}",
        "\\boxed{3}",
        "Hm.",
    ]
    with closing(Correctness()) as reward, ThreadPoolExecutor() as threads:
        scores = threads.submit(reward, completions, ["\\sqrt{8}"] * 4, prompts=[]).result()
    assert scores == [1.0, 1.0, 0.0, 0.0]


def test_what_cannot_be_decided_is_left_unscored_also_after_pickling(monkeypatch, tmp_path):
    (tmp_path / "unsure_judge.py").write_text("def judge(gold, response):\n    return None\n")
    monkeypatch.syspath_prepend(tmp_path)
    with closing(pickle.loads(pickle.dumps(Correctness("unsure_judge:judge")))) as reward:
        assert reward(["\\boxed{7}"], ["7"]) == [None]


def test_a_tool_s_output_is_not_the_model_s_answer():
    turns = [{"role": "assistant", "content": None}, {"role": "tool", "content": "\\boxed{7}"}]
    answered = [*turns, {"role": "assistant", "content": "\\boxed{7}"}]
    assert Correctness()([turns, answered], ["7", "7"]) == [0.0, 1.0]


def test_a_letter_in_place_of_a_value_earns_nothing():
    replies = ["\\boxed{C}", "\\boxed{\\text{(B)}}", "The answer is C. 374"]
    assert Correctness()(replies, ["374"] * 3) == [0, 0, 1]


def test_a_short_answer_that_names_both_options_earns_nothing():
    replies = ["Answer: The Broken Journey", "Answer: The Broken Journey, or The Paper Clock"]
    assert Correctness("qa")(replies, ["The Broken Journey"] * 2) == [1, 0]
