import importlib.util
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jinja2.sandbox import SandboxedEnvironment

from corrigo.storage.readers.chats import as_chat
from corrigo.storage.readers.questions import question_text
from corrigo.storage.spans import without_end_tokens

Q = "A user has 3 pens.\n\nHow many are left if 1 is lost?"
TEMPLATES = Path(importlib.util.find_spec("trl").origin).parent / "chat_templates"


@pytest.mark.parametrize(
    "family",
    [
        *("cohere", "deepseek_r1_distill", "gemma3", "gemma4", "glm4moe", "gptoss", "llama3_1"),
        *("mistral", "mistral_medium_3_5", "phi3", "phi4", "qwen2_5", "qwen3_5_think"),
    ],
)
def test_a_real_template_comes_off_again(family):
    environment = SandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    turns = [("system", "Be brief."), ("user", "1 + 1?"), ("assistant", "2"), ("user", Q)]
    prompt = environment.from_string((TEMPLATES / f"{family}.jinja").read_text()).render(
        messages=[{"role": role, "content": text} for role, text in turns],
        add_generation_prompt=True,
        bos_token="<s>",
        eos_token="</s>",
        strftime_now=lambda _: "2025-01-01",
    )
    assert question_text(prompt) == Q
    assert as_chat(prompt)[0].text.startswith("Be brief.")


@pytest.mark.parametrize(
    "prompt",
    [
        f"system\nHelp the user\nuser\n{Q}\nassistant\n",
        f"user\n{Q}\nmodel\n",
        f"user\n{Q}\nassistant\n<think>\n",
        f"system\n\nToday is Monday.user\n\n{Q}assistant\n\n",
        f"systemBe brief.\nuser{Q}\nassistant",
        f"A chat. USER: {Q} ASSISTANT:",
        f"<s>[INST] <<SYS>>\nBe brief.\n<</SYS>>\n\n{Q} [/INST]",
        f"<|eot_id|><|eot_id|><|start_header_id|>user<|end_header_id|>\n\n{Q}<|eot_id|>",
        f"<|im_user|>user<|im_middle|>{Q}<|im_end|><|im_assistant|>assistant<|im_middle|>",
        f"A talk between User and Assistant.\nUser: {Q}\nAssistant: <think>",
        f"Below is a task.\n\n### Instruction:\n{Q}\n\n### Response:",
    ],
)
def test_a_padded_bare_or_older_template_gives_its_question(prompt):
    assert question_text(prompt) == Q


@pytest.mark.parametrize(
    "asked",
    [
        f"{Q} Please reason step by step, and put your final answer within \\boxed{{}}.",
        f"{Q}\nPut your final answer in $\\boxed{{}}$. Think step by step.",
        f'{Q} Let\'s think step by step and output the final answer after "####".',
        f"{Q}\n\nGive the final answer inside <answer> </answer> tags.",
        f'{Q}\nEnd your response with "The answer is <answer>".',
        f"Solve the following problem. Write the answer (and only it) in \\boxed{{}}.\n\n{Q}",
        f"Place the final result in \\boxed{{}}.\n{Q}",
    ],
)
def test_a_request_for_a_format_comes_off_either_end(asked):
    assert question_text(asked) == Q


@pytest.mark.parametrize(
    "question",
    [
        "Round 2.46 to one decimal, with the answer in \\boxed{}.",
        "What is 1/3 of 2? Write your answer as a fraction in \\boxed{}.",
        "If $\\boxed{x}$ means $2x$, what is $\\boxed{3}$? Give the answer.",
        "What is 2 + 2? Let's think step by step.",
        "Put your final answer in \\boxed{}.",
        "In `<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n`, how many tokens are there?",
        "User: I have 3 pens.\nAssistant: Take 2 more.\nHow many pens has the user now?",
        "system\nof equations: x + y = 2, x - y = 0. Find x.",
    ],
)
def test_a_question_loses_none_of_its_own_words(question):
    assert question_text(question) == question


@pytest.mark.parametrize(
    "ending", ["<|im_end|>\n<|endoftext|>", " </s><pad><pad>", "<|eot_id|>", "<end_of_turn>\n<eos>"]
)
def test_end_tokens_come_off_the_end_only(ending):
    assert without_end_tokens(f"Use <s>7</s> or [7].{ending}") == "Use <s>7</s> or [7]."
    assert without_end_tokens("<answer>7</answer>\n") == "<answer>7</answer>\n"


PIECES = st.sampled_from(
    [
        *("<|im_start|>", "<|im_end|>", "user", "assistant", "system", "\n", " ", "User:", "7?"),
        *("Assistant:", "[INST]", "[/INST]", "Put the answer in \\boxed{}.", "<｜User｜>", "</s>"),
    ]
)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(PIECES, max_size=12).map("".join))
def test_a_question_is_always_a_piece_of_its_prompt(prompt):
    assert question_text(prompt) in prompt
