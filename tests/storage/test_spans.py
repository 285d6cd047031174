"""A thought in any common form is read, continued and exported in the form of the model at hand."""

from importlib.util import find_spec
from pathlib import Path

import pytest

import corrigo
from corrigo.storage import spans
from corrigo.synth.engines.chat_template import apply_template, begin_turn, render_prompt
from corrigo.synth.tasks.task import chat
from corrigo.train.chat_layout import ChatLayout
from corrigo.train.examples import Example, text_of
from tests.train.templates import byte_level

THOUGHT, ANSWER = "Perhaps 9. No, 3 + 4 = 7.", "It is 7."
FINAL = "<|channel|>final<|message|>"
FORMS = {
    "usual": "<think>\n{}\n</think>\n\n{}",
    "opened by the prompt": "{}\n</think>\n\n{}",
    "gpt-oss": "<|channel|>analysis<|message|>{}<|end|><|start|>assistant" + FINAL + "{}",
    "gpt-oss without special tokens": "analysis{}assistantfinal{}",
    "gemma": "<|channel>thought\n{}\n<channel|>{}",
    "mistral": "[THINK]{}[/THINK]{}",
    "kimi": "◁think▷{}◁/think▷{}",
    "capitals": "<Thought>\n{}\n</Thought>\n{}",
}
TEMPLATES = ["qwen3", "gptoss", "gemma4_v10", "mistral_large_4", "muse_glimmer", "inkling"]


def tokenizer_with(name):
    folder = Path(find_spec("trl").origin).parent / "chat_templates"
    tokenizer = byte_level((folder / f"{name}.jinja").read_text())
    tokenizer.add_tokens(["<|start|>", "<|end|>", "<|message|>"], special_tokens=True)
    return tokenizer


def laid_out(tokenizer, reply, system=None):
    segments = [{"text": reply, "train": True, "role": "assistant"}]
    row = {"system": system, "prompt": "How many?", "segments": segments, "finished": False}
    return ChatLayout(tokenizer, thinking=False).lay(Example.from_row(row))


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_answer_is_what_follows_the_thought(form):
    reply = form.format(THOUGHT, ANSWER)
    thought, answer = spans.read(reply)
    assert (thought.part, answer.part, answer.text.strip()) == ("thought", "answer", ANSWER)
    assert reply[answer.start :] == answer.text
    assert corrigo.verify("7", reply) == "correct"
    assert corrigo.verify("7", form.format(r"So \boxed{7}.", "")) == "no_answer"


@pytest.mark.parametrize(
    ("reply", "parts"),
    [
        ("<think>Still going", ["thought"]),
        (f"{FINAL}7", ["answer"]),
        ("<think>Use <tool_call>.</think>7", ["thought", "answer"]),
        ("Use <tool_call>.</think>7", ["thought", "call", "answer"]),
        (
            "So<tool_call>{}</tool_call><tool_response>8</tool_response>7",
            ["answer", "call", "output", "answer"],
        ),
    ],
)
def test_a_reply_falls_into_typed_spans(reply, parts):
    assert [span.part for span in spans.read(reply)] == parts


@pytest.mark.parametrize("template", TEMPLATES)
def test_each_form_is_trained_and_continued_as_the_template_itself_lays_a_thought_out(template):
    tokenizer = tokenizer_with(template)
    message = {"role": "assistant", "content": ANSWER}
    message |= dict.fromkeys(["thinking", "reasoning_content"], THOUGHT)
    own = apply_template(
        tokenizer, [{"role": "user", "content": "How many?"}, message], enable_thinking=True
    )
    prompt = render_prompt(tokenizer, chat("How many?"), thinking=True)
    for form in FORMS.values():
        reply = form.format(THOUGHT, ANSWER)
        laid = laid_out(tokenizer, reply)
        text = laid.prompt + text_of(laid.runs)
        assert text == own[: own.index(ANSWER)] + ANSWER and not laid.cuts, form
        start = spans.missing_opening(reply) + reply[: reply.index(" No,")]
        assert begin_turn(tokenizer, prompt, start)[0] == text[: text.index(" No,")], form


@pytest.mark.parametrize("reply", [ANSWER, FINAL + ANSWER])
def test_a_reply_with_no_thought_stands_in_the_final_channel(reply):
    tokenizer = tokenizer_with("gptoss")
    laid = laid_out(tokenizer, reply)
    assert laid.prompt.endswith(f"assistant{FINAL}") and text_of(laid.runs) == ANSWER
    prompt = render_prompt(tokenizer, chat("How many?"), thinking=False)
    assert begin_turn(tokenizer, prompt, reply)[0] == laid.prompt + ANSWER


def test_tags_that_the_prompt_asks_for_stay():
    reply = f"<thinking>{THOUGHT}</thinking>{ANSWER}"
    laid = laid_out(tokenizer_with("qwen3"), reply, system="Reason inside <thinking> tags.")
    assert text_of(laid.runs) == reply
