from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corrigo.storage.records.segments import Role
from corrigo.synth.engines.chat_template import render_prompt
from corrigo.synth.tasks.task import chat
from corrigo.synth.tools.settings import ToolSettings
from corrigo.synth.tools.toolbox import Python, declarations
from corrigo.train.chat_layout import ChatLayout
from corrigo.train.examples import Example, LeftOut, Run, Turn
from corrigo.train.masks import Masker
from tests.support.tiny_model import CHATML
from tests.train.templates import (
    END,
    QWEN3_LIKE,
    R1_LIKE,
    byte_level,
    sentencepiece_like,
    trained_text,
)

MODELS = {
    "plain": (byte_level, False),
    "base": (lambda: byte_level(eos="<|endoftext|>"), False),
    "sentencepiece": (sentencepiece_like, False),
    "qwen3": (lambda: byte_level(QWEN3_LIKE), False),
    "qwen3-thinking": (lambda: byte_level(QWEN3_LIKE), True),
    "r1": (lambda: byte_level(R1_LIKE), True),
}
WORDS = [" apples", "app", "les", "Wait", ",", " ", "\n", "\n\n", "7.", "é", "🍎", "苹", END]


@cache
def masker(model):
    make, thinking = MODELS[model]
    return Masker(ChatLayout(make(), thinking=thinking))


def lay(model, *segments, finished=True):
    """Segments are (text, train) or (text, train, role)."""
    rows = [{"text": s[0], "train": s[1], "role": (*s, "assistant")[2]} for s in segments]
    row = {"system": "Be brief.", "prompt": "How many?", "segments": rows, "finished": finished}
    return masker(model).layout.lay(Example.from_row(row))


def tokens_of(model, *segments, finished=True):
    return masker(model).layout.tokenizer, masker(model).mask(
        lay(model, *segments, finished=finished)
    )


@pytest.mark.parametrize("model", MODELS)
@given(
    segments=st.lists(
        st.tuples(st.lists(st.sampled_from(WORDS), min_size=1).map("".join), st.booleans()),
        min_size=1,
        max_size=5,
    ),
    opening=st.sampled_from(["", "<think>\n", "<think>", "<think>\n\n"]),
    finished=st.booleans(),
)
def test_trained_tokens_are_the_train_segments_after_the_sampled_prompt(
    model, segments, opening, finished
):
    segments[0] = (opening + segments[0][0], segments[0][1])
    tokenizer, tokens = tokens_of(model, *segments, finished=finished)

    ends = finished and segments[-1][1]
    wanted = "".join(text for text, train in segments if train) + END * ends
    assert trained_text(tokenizer, tokens.labels) == wanted
    assert tokens.labels.count(tokenizer.convert_tokens_to_ids(END)) == ends
    assert all(b in (a, -100) for a, b in zip(tokens.input_ids, tokens.labels, strict=True))
    thinking = MODELS[model][1] or bool(opening)
    prompt = render_prompt(tokenizer, chat("How many?", "Be brief."), thinking=thinking)
    sampled = tokenizer(prompt, add_special_tokens=False)["input_ids"]
    assert tokens.input_ids[: len(sampled)] == sampled
    if model != "r1":
        reply = tokenizer.decode(tokens.input_ids[len(sampled) :])
        assert reply == "".join(text for text, _ in segments) + END * finished


def test_a_border_between_words_leaves_the_tokens_as_they_were():
    steps = ["There are 7 apples.\n\n", "Wait,", " that step is wrong."]
    _, whole = tokens_of("plain", ("".join(steps), True))
    _, parted = tokens_of("plain", *zip(steps, [True, False, True], strict=True))
    assert parted.input_ids == whole.input_ids


def test_neighbours_with_one_mask_may_share_a_token():
    assert tokens_of("plain", ("7 app", True), ("les", True)) == tokens_of(
        "plain", ("7 apples", True)
    )


def test_an_unfinished_step_ends_in_the_tokens_that_it_has_within_a_solution():
    _, step = tokens_of("plain", ("7 apples.\n\n", True), finished=False)
    _, whole = tokens_of("plain", ("7 apples.\n\nThe answer is 7.", True))
    assert whole.input_ids[: len(step.input_ids)] == step.input_ids


@pytest.mark.parametrize(
    ("reply", "read"),
    [
        ("<think>\n3 + 4</think>7", "<think>\n3 + 4</think>7"),
        ("3 + 4</think>7", "<think>\n3 + 4</think>7"),
        ("7", "<think>\n\n</think>\n\n7"),
    ],
)
def test_a_thought_that_the_template_opens_is_opened_once_and_closed(reply, read):
    tokenizer, tokens = tokens_of("r1", (reply, True))
    assert tokenizer.decode(tokens.input_ids).endswith(f"Assistant\n{read}{END}")


def test_a_tool_turn_is_masked_and_the_call_before_it_learns_to_stop():
    tokenizer, tokens = tokens_of(
        "qwen3-thinking", ("<think>Add.</think>add(3, 4)", True), ("7", True, "tool"), ("7.", True)
    )
    assert trained_text(tokenizer, tokens.labels) == f"<think>Add.</think>add(3, 4){END}7.{END}"
    assert tokenizer.decode(tokens.input_ids).endswith(
        f"add(3, 4){END}\n<|im_start|>user\n<tool_response>\n7\n</tool_response>{END}\n"
        f"<|im_start|>assistant\n7.{END}"
    )


def test_a_masked_reply_does_not_train_its_end():
    tokenizer, tokens = tokens_of("plain", ("8.", False), ("Sure?", False, "user"), ("7.", True))
    assert trained_text(tokenizer, tokens.labels) == f"7.{END}"


def test_a_turn_that_the_template_passes_over_leaves_the_example_out():
    assert isinstance(lay("r1", ("add", True), ("7", False, "tool"), ("7.", True)), LeftOut)


def test_an_answered_reply_ends_as_the_template_ends_it_there():
    template = CHATML.replace("'<|im_end|>\n'", "('<|endoftext|>' if loop.last else '<|im_end|>')")
    layout = ChatLayout(byte_level(template), thinking=False)
    roles = [Role.ASSISTANT, Role.USER, Role.ASSISTANT]
    turns = tuple(Turn(role, (Run("7", role is Role.ASSISTANT),)) for role in roles)
    runs = layout.lay(Example(None, "?", turns, True)).runs
    assert [run.text for run in runs if run.train] == [f"7{END}", "7<|endoftext|>"]
    assert runs[1].text.startswith("<|im_start|>user")


def test_native_tools_are_declared_as_they_were_in_sampling():
    tools = declarations([Python(native := ToolSettings(style="native"))], native)
    layout = ChatLayout(byte_level(), thinking=False, tools=tools)
    laid = layout.lay(Example(None, "?", (Turn(Role.ASSISTANT, (Run("7", True),)),), True))
    assert "Run Python" in laid.prompt
    assert laid.prompt == render_prompt(layout.tokenizer, chat("?"), thinking=False, tools=tools)


@pytest.mark.parametrize("model", ["plain", "qwen3", "qwen3-thinking", "r1"])
@pytest.mark.parametrize("opening", ["<think>\n", ""])
@pytest.mark.parametrize("train", [True, False])
def test_a_reply_that_thinks_has_one_whole_thought(model, opening, train):
    tokenizer, tokens = tokens_of(model, (f"{opening}Hm, ", train), ("7.\n</think>\n\n7.", True))
    text = tokenizer.decode(tokens.input_ids)
    assert text.count("think>") == 2 and "<think>\nHm, 7.\n</think>" in text
    assert ("Hm" in trained_text(tokenizer, tokens.labels)) == train
