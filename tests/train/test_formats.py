import dataclasses
import json
import runpy
import subprocess
import sys
import sysconfig

import pytest
import yaml

from corrigo.storage.history.manifest import Input, ModelRevision
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Role
from corrigo.synth.engines.chat_template import load_tokenizer
from corrigo.synth.tasks.task import Task
from corrigo.train.exports import FORMATS, Options, dataset, export
from corrigo.train.rewards import Correctness
from tests.train.corpora import (
    ANSWER,
    FIX,
    GOOD,
    WAIT,
    WRONG,
    add_version,
    correction,
    problem,
    question,
    segment,
)
from tests.train.templates import END, byte_level, sentencepiece_like, trained_text

CALL = '<tool_call>{"name": "add", "arguments": {"a": 3, "b": 4}}</tool_call>'


@pytest.fixture
def rows_of(tmp_path):
    def rows_of(corpus, format, **options):
        done = export(*corpus, format, tmp_path / "out.jsonl", Options(**options))
        lines = (tmp_path / "out.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines], "\n".join(done.notes)

    return rows_of


@pytest.fixture
def only(store, policy, rows_of):
    """Export a corpus in which one correction has these segments."""

    def only(format, *segments):
        records = [*problem(0), correction(0, "own", *segments, family="rollback")]
        corpus = store, add_version(store, records)
        rows, notes = rows_of(corpus, format, tokenizer=policy, where="method IN ('own', 'plain')")
        return [row for row in rows if "Tom has 3 apples.\\n\\nThere" not in json.dumps(row)], notes

    return only


def test_trl_sft_trains_each_family_on_its_own_segments(apples, policy, rows_of):
    rows, notes = rows_of(apples, "trl-sft", where="problem_id = 'p0'")
    trained = {row["method"]: trained_text(load_tokenizer(policy), row["labels"]) for row in rows}
    assert trained == {
        "plain": GOOD + FIX + ANSWER + END,
        "reflection": WAIT + FIX + ANSWER + END,
        "intervention": GOOD + FIX,
        "rollback": FIX + ANSWER + END,
    }
    assert not notes


@pytest.mark.parametrize(
    ("format", "trained"),
    [
        ("prompt-completion", lambda row: row["completion"].removesuffix(END)),
        ("verl-sft", lambda row: row["messages"][-1]["content"]),
        ("openai", lambda row: row["messages"][-1]["content"]),
        ("sharegpt", lambda row: row["conversations"][-1]["value"]),
    ],
)
def test_a_format_without_masks_trains_no_wrong_step_and_no_early_stop(
    apples, rows_of, format, trained
):
    rows, notes = rows_of(apples, format)
    assert {trained(row).strip() for row in rows} == {
        start + FIX + ANSWER for start in (GOOD, WAIT, "")
    }
    assert sum(WRONG.strip() in json.dumps(row) for row in rows) == 6
    assert "6 rows left out: the text stops in mid-solution" in notes


def test_a_quoted_thought_is_opened_again_in_the_reply(only):
    (row,), notes = only("verl-sft", segment("<think>\n8. ", False), segment("No.</think>7"))
    user, reply = (message["content"] for message in row["messages"])
    assert user.endswith("8.") and "<think>" not in user
    assert reply == "<think>\nNo.</think>7"
    assert "quoted in the user's message" in notes


def test_trained_text_that_loses_its_loss_is_reported(only):
    (row,), notes = only("prompt-completion", segment("A."), segment(" B.", False), segment(" C."))
    assert row["prompt"].endswith("assistant\nA. B.")
    assert "gets no loss" in notes


@pytest.mark.parametrize("format", ["prompt-completion", "verl-sft", "sharegpt", "openai"])
def test_a_masked_ending_is_left_out(only, format):
    rows, notes = only(format, segment("7."), segment(" Or 8.", False))
    assert not rows and "ends masked" in notes


def test_a_spelt_out_end_of_turn_is_left_out_of_templated_text(only):
    rows, notes = only("prompt-completion", segment(f"7.{END} Then more."))
    assert not rows and "spells out a token" in notes


def test_only_openai_can_mask_a_whole_earlier_reply(only):
    turns = segment("8.", False), segment("Sure?", False, role=Role.USER), segment("7.")
    (row,), _ = only("openai", *turns)
    assert [message.get("weight") for message in row["messages"]] == [None, 0, None, None]
    rows, notes = only("sharegpt", *turns)
    assert not rows and "trains every reply" in notes


def test_tool_turns_take_each_format_s_own_shape(only):
    turns = segment(f"Add. {CALL}"), segment("7", False, role=Role.TOOL), segment("7.")
    (row,), _ = only("openai", *turns)
    _, caller, result, _ = row["messages"]
    (call,) = caller["tool_calls"]
    assert caller["content"] == "Add." and result["tool_call_id"] == call["id"]
    assert json.loads(call["function"]["arguments"]) == {"a": 3, "b": 4}
    (row,), _ = only("sharegpt", *turns)
    assert [turn["from"] for turn in row["conversations"]] == [
        "human",
        "function_call",
        "observation",
        "gpt",
    ]


def test_a_prompt_leaves_the_bos_to_a_tokenizer_that_adds_it(apples, rows_of, tmp_path):
    sentencepiece_like().save_pretrained(tmp_path / "model")
    rows, _ = rows_of(apples, "prompt-completion", tokenizer=str(tmp_path / "model"))
    assert load_tokenizer(str(tmp_path / "model"))(rows[0]["prompt"])["input_ids"].count(0) == 1


def test_a_base_model_s_other_eos_is_pointed_out(apples, rows_of, tmp_path):
    byte_level(eos="<|endoftext|>").save_pretrained(tmp_path / "base")
    assert f"eos_token='{END}'" in rows_of(apples, "trl-sft", tokenizer=str(tmp_path / "base"))[1]


def test_without_a_policy_text_is_plain_and_says_so(store, rows_of):
    corpus = store, add_version(store, problem(0))
    (row,), notes = rows_of(corpus, "prompt-completion", where="method = 'reflection'")
    assert row["prompt"] == f"{Task().prompt(question(0))}\n\n{GOOD}{WRONG}"
    assert "no chat template" in notes


def test_dpo_pairs_part_at_the_wrong_step_and_both_finish(apples, rows_of):
    rows, notes = rows_of(apples, "trl-dpo")
    assert len(rows) == 6
    for row in rows:
        assert (row["prompt"] + row["chosen"]).endswith(f"assistant\n{GOOD}{FIX}{ANSWER}{END}")
        assert row["rejected"].lstrip().startswith(WRONG) and row["rejected"].endswith(END)
    assert "stops in mid-solution" in notes


def test_stepwise_labels_each_step_up_to_the_first_wrong_one(apples, rows_of):
    rows, _ = rows_of(apples, "stepwise", where="NOT list_bool_and(labels)")
    assert {(*row["completions"], *row["labels"]) for row in rows} == {
        (GOOD.strip(), WRONG.strip(), True, False)
    }


@pytest.mark.parametrize(
    ("rungs", "formats"),
    [(None, {"cloze"}), ("open", {"open"}), ("all", {"choice4", "cloze", "open"})],
)
def test_a_problem_is_asked_on_the_chosen_rungs_or_as_the_task_says(
    apples, rows_of, rungs, formats
):
    rows, _ = rows_of(apples, "trl-grpo", rungs=rungs, where="problem_id IN ('p0', 'p1')")
    assert sorted(row["prompt"][0]["content"] for row in rows) == sorted(
        [Task().prompt(question(1)), *(f"As {format}: {question(0)}" for format in formats)]
    )


def test_verl_s_reward_file_scores_the_rows_beside_it(apples, rows_of, tmp_path):
    row = rows_of(apples, "verl-rl")[0][0]
    compute_score = runpy.run_path(str(tmp_path / "out.jsonl.reward.py"))["compute_score"]
    scores = [
        compute_score(
            data_source=row["data_source"],
            solution_str=response,
            ground_truth=row["reward_model"]["ground_truth"],
            extra_info=row["extra_info"],
        )
        for response in (ANSWER, "\\boxed{8}", "")
    ]
    assert scores == [1.0, 0.0, 0.0]


def test_both_rewards_accept_the_aliases_that_the_build_did(store, rows_of, tmp_path):
    spec = json.dumps({"aliases": ["Bombay"]})
    asked = Problem(id="p", question="Which city?", answer="Mumbai", spec=spec, source="made up")
    corpus = store, add_version(store, [asked], {"task": {"kind": "qa"}})
    (row,), _ = rows_of(corpus, "trl-grpo")
    replies, columns = ["Answer: Bombay", "Answer: Delhi"], {k: [v] * 2 for k, v in row.items()}
    assert Correctness("qa")(replies, **columns) == [1, 0]
    (row,), _ = rows_of(corpus, "verl-rl")
    score = runpy.run_path(str(tmp_path / "out.jsonl.reward.py"))["compute_score"]
    assert [score("corrigo", reply, "Mumbai", row["extra_info"]) for reply in replies] == [1, 0]


# With -S, site-packages can be imported from, but the hook that finds Corrigo is not run.
_BESIDE_VERL = """
import runpy, sys
sys.path.append(sys.argv[1])
absent = "aiohttp duckdb faiss llguidance math_core openpyxl polars prefect rensa sklearn trl"
sys.modules.update(dict.fromkeys(absent.split()))
score = runpy.run_path("out/reward.py")["compute_score"]
import corrigo.train.chat_layout, corrigo.train.masks
print(score("corrigo", "It is 7.", "7"), score("corrigo", "It is 8.", "7"), corrigo.__file__)
"""


def test_verl_s_code_runs_without_corrigo_or_its_own_dependencies(apples, tmp_path):
    export(*apples, "verl-rl", tmp_path / "out", Options())
    command = [sys.executable, "-I", "-S", "-c", _BESIDE_VERL, sysconfig.get_path("purelib")]
    said = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert said.startswith("1.0 0.0 ") and "corrigo.zip" in said


def test_an_export_that_verl_has_imported_is_replaced_by_the_same_bytes(apples, tmp_path):
    export(*apples, "verl-sft", tmp_path / "out", Options())
    before = (tmp_path / "out" / "corrigo.zip").read_bytes()
    (tmp_path / "out" / "__pycache__").mkdir()
    export(*apples, "verl-sft", tmp_path / "out", Options())
    assert (tmp_path / "out" / "corrigo.zip").read_bytes() == before


def test_sharegpt_marks_a_thought_as_the_named_model_does(store, rows_of, tmp_path):
    tokenizer = byte_level()
    tokenizer.chat_template += "{# <|channel>thought #}"
    tokenizer.save_pretrained(tmp_path / "gemma")
    own = correction(0, "rollback", segment("<think>\nHm.\n</think>\n\n7"))
    corpus = store, add_version(store, [own])
    (row,), _ = rows_of(corpus, "sharegpt", tokenizer=str(tmp_path / "gemma"))
    assert row["conversations"][-1]["value"] == "<|channel>thought\nHm.\n<channel|>7"


def test_dataset_info_names_every_file(apples, tmp_path):
    done = export(*apples, "sharegpt", tmp_path / "out", Options())
    info = json.loads((tmp_path / "out/dataset_info.json").read_text())
    assert [entry["file_name"] for entry in info.values()] == [file.name for file in done.files]


@pytest.mark.parametrize("format", sorted(set(FORMATS) - {"harbor", "notes"}))
def test_a_folder_loads_in_datasets_with_the_rows_of_the_python_api(apples, tmp_path, format):
    import datasets

    export(*apples, format, tmp_path / "out", Options(shard_rows=5))
    loaded = datasets.load_dataset(str(tmp_path / "out"), cache_dir=str(tmp_path / "cache"))
    assert set(loaded) == {"train", "validation"}
    rows = dataset(*apples, format)
    assert len(loaded["train"]) == len(rows)
    if format != "openai":  # Its file omits the keys that a table must fill with nulls.
        assert loaded["train"].to_list() == rows.to_list()


def test_the_card_gives_provenance_but_no_folder_or_server(store, tmp_path):
    manifest = add_version(
        store,
        problem(0),
        {
            "policy": {"base_url": "http://inside.invalid"},
            "generate": {"samples": 2},
            "diagnose": {
                "prm": {"base_url": "http://inside.invalid:80", "models": ["/home/private/prm"]}
            },
        },
        [Input(source="/home/private/apples.jsonl", sha256="abc123")],
        {"policy": ModelRevision(model="owner/model", revision="def456", fingerprint="f")},
    )
    export(store, manifest, "hf", tmp_path / "out", Options(view="rl"))
    card = (tmp_path / "out/README.md").read_text()
    assert all(fact in card for fact in ("v1", "apples.jsonl", "abc123", "owner/model", "def456"))
    assert "samples: 2" in card and "private" not in card and "inside" not in card
    (config,) = yaml.safe_load(card.split("---")[1])["configs"]
    assert config["data_files"] == [{"split": "train", "path": ["train.parquet"]}]


@pytest.mark.parametrize("format", sorted(set(FORMATS) - {"harbor", "hf", "notes"}))
def test_a_length_limit_leaves_rows_whole_or_out(store, policy, rows_of, format):
    long = [
        dataclasses.replace(r, **{field: "Why? " * 400})
        if (field := {"Problem": "question"}.get(type(r).__name__, "prompt")) in dir(r)
        else r
        for r in problem(1)
    ]
    corpus = store, add_version(store, problem(0) + long)
    limited, notes = rows_of(corpus, format, tokenizer=policy, max_length=400)
    assert limited == rows_of(corpus, format, tokenizer=policy, where="problem_id = 'p0'")[0]
    assert "over 400 tokens" in notes


@pytest.mark.parametrize("format", ["trl-sft", "prompt-completion"])
def test_a_row_that_trl_would_cut_by_default_is_pointed_out(only, format):
    assert "max_length=None" in only(format, segment("Why? " * 400))[1]


@pytest.mark.parametrize("format", ["trl-grpo", "verl-rl"])
def test_rl_prompts_follow_the_recipe_s_task(store, rows_of, format):
    task = {"system": "Be brief.", "instruction": "Box it.", "thinking": True}
    (row,), notes = rows_of((store, add_version(store, problem(0), {"task": task})), format)
    assert [m["content"] for m in row["prompt"]] == ["Be brief.", f"{question(0)}\n\nBox it."]
    assert "enable_thinking=True" in notes
