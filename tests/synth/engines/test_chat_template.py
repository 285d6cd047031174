from types import SimpleNamespace

import pytest

from corrigo.storage.errors import UserError
from corrigo.storage.records.segments import Role
from corrigo.synth.engines.chat_template import begin_turn, load_tokenizer, render_prompt
from corrigo.synth.engines.protocol import Message
from tests.support.tiny_model import tiny_tokenizer

CHAT = [Message(Role.SYSTEM, "Be brief."), Message(Role.USER, "2 + {{ 2 }}?")]
TOOL = {"type": "function", "function": {"name": "calculator"}}


def render(template=None, **options):
    tokenizer = tiny_tokenizer()
    tokenizer.chat_template = template or tokenizer.chat_template
    return render_prompt(tokenizer, CHAT, **{"thinking": False} | options)


def test_the_prompt_ends_where_the_assistant_begins():
    assert render().endswith("user\n2 + {{ 2 }}?<|im_end|>\n<|im_start|>assistant\n")


def test_thinking_and_tools_reach_a_template_that_knows_them():
    template = "{{ enable_thinking }} {{ tools[0].function.name }} {{ messages[0].content }}"
    assert render(template, thinking=True, tools=[TOOL]) == "True calculator Be brief."


def test_a_template_that_prints_the_date_gives_the_same_prompt_every_day():
    template = "{% if strftime_now is defined %}{{ strftime_now('%d %b %Y %H:%M') }}{% endif %}"
    assert render(template) == "01 Jan 2026 00:00"


def test_tools_are_declared_where_the_template_would_drop_them():
    system = render(tools=[TOOL]).partition("<|im_end|>")[0]
    assert "Be brief." in system and "calculator" in system and "<tool_call>" in system


def test_the_user_speaks_for_a_system_turn_that_the_template_refuses():
    template = (
        "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no') }}{% endif %}"
        "{{ m.role }}: {{ m.content }}{% endfor %}"
    )
    assert render(template) == "user: Be brief.\n\n2 + {{ 2 }}?"


def test_a_broken_template_gets_a_clear_message():
    with pytest.raises(UserError, match="chat template"):
        render("{% for %}")


def test_a_base_model_gets_a_plain_template(tmp_path):
    tokenizer = tiny_tokenizer()
    tokenizer.chat_template = None
    tokenizer.save_pretrained(tmp_path)
    prompt = render_prompt(load_tokenizer(str(tmp_path)), CHAT, thinking=False)
    assert prompt == "System:\nBe brief.\n\nUser:\n2 + {{ 2 }}?\n\nAssistant:\n"


@pytest.mark.parametrize(
    ("prompt", "prefix", "expected"),
    [
        ("A:", "So", ("A:So", "")),
        ("A:<think>\n", "", ("A:<think>\n", "<think>\n")),
        ("A:<think>\n", "<think>\nSo", ("A:<think>\nSo", "")),
        ("A:<think></think>", "", ("A:<think></think>", "")),
    ],
)
def test_a_think_tag_that_the_template_opens_appears_once(prompt, prefix, expected):
    tokenizer = SimpleNamespace(get_chat_template=lambda: "")
    assert begin_turn(tokenizer, prompt, prefix) == expected
