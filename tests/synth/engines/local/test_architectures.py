import pytest
import torch

from corrigo.synth.engines.local.checkpoint import find_checkpoint
from corrigo.synth.engines.local.weights import load_model
from tests.support.local import ask, generated, request
from tests.support.tiny_model import tiny_model

STORY = "Tom has 3 apples and buys 4 more. "
REQUESTS = [
    request("Why?", max_tokens=70),
    request(STORY * 8 + "How many?", max_tokens=12),
    request(STORY * 8 + "And now?", max_tokens=5),
    request(STORY * 30, max_tokens=12),
]
MIXED = ["sliding_attention", "full_attention"]
PAGED = {
    "llama": {},
    "gpt2": {},
    "gpt_neox": {},
    "qwen3": {"head_dim": 16},
    "mistral": {"sliding_window": 9},
    "gemma2": {"head_dim": 8, "sliding_window": 70, "attn_logit_softcapping": 0.1},
    "gemma3_text": {"head_dim": 8, "sliding_window": 20, "layer_types": MIXED},
    "mixtral": {"num_local_experts": 2, "num_experts_per_tok": 1},
}
NOT_PAGED = {
    "bloom": {},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "gpt_oss": {"head_dim": 8, "num_local_experts": 2, "num_experts_per_tok": 1},
}


@pytest.mark.parametrize("architecture", [*PAGED, *NOT_PAGED])
def test_greedy_output_equals_generate(tmp_path, architecture):
    config = (PAGED | NOT_PAGED)[architecture]
    folder = tiny_model(tmp_path, architecture, tie_word_embeddings=False, **config)
    completions = ask(folder, REQUESTS, concurrency=3)
    assert [c.text for c in completions] == generated(folder, REQUESTS)
    model = load_model(find_checkpoint(str(folder)), "auto", "float32")
    assert (model.page_bytes is not None) == (architecture in PAGED)


def test_bfloat16_keeps_the_paged_path_and_most_first_tokens(llama):
    requests = [request(f"What is {n} + {n}?", max_tokens=1) for n in range(20)]
    pairs = zip(ask(llama, requests, dtype="bfloat16"), ask(llama, requests), strict=True)
    assert sum(half == full for half, full in pairs) >= 16
    assert load_model(find_checkpoint(str(llama)), "auto", "bfloat16").page_bytes


def test_a_lora_adapter_is_applied_to_its_base(llama, tmp_path):
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM

    torch.manual_seed(0)
    config = LoraConfig(target_modules="all-linear", init_lora_weights=False, task_type="CAUSAL_LM")
    adapted = get_peft_model(AutoModelForCausalLM.from_pretrained(llama), config).eval()
    adapted.save_pretrained(tmp_path)
    texts = [c.text for c in ask(tmp_path, REQUESTS[:2])]
    assert texts == generated(llama, REQUESTS[:2], adapted)
    assert [c.text for c in ask(llama, REQUESTS[:2])] == generated(llama, REQUESTS[:2]) != texts
