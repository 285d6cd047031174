"""Chat templates and tokenizers with the habits that break loss masks."""

import json

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import PreTrainedTokenizerFast

from tests.support.tiny_model import CHATML, tiny_tokenizer

# Drops the thinking of earlier turns, gives the last turn an empty thought if it has none, and
# turns thinking off by closing a thought in the prompt.
QWEN3_LIKE = (
    "{% for m in messages %}"
    "{% if m.role == 'assistant' %}"
    "{% set parts = m.content.split('</think>') %}"
    "{{ '<|im_start|>assistant\n' }}"
    "{% if loop.last %}"
    "{% set thought = parts[0].replace('<think>', '') | trim if parts[1:] else '' %}"
    "{{ '<think>\n' + thought + '\n</think>\n\n' }}"
    "{% endif %}"
    "{{ parts[-1].lstrip() + '<|im_end|>\n' }}"
    "{% elif m.role == 'tool' %}"
    "{{ '<|im_start|>user\n<tool_response>\n' + m.content + '\n</tool_response><|im_end|>\n' }}"
    "{% else %}{{ '<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>\n' }}{% endif %}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}"
    "{% if not enable_thinking %}{{ '<think>\n\n</think>\n\n' }}{% endif %}{% endif %}"
)
# Opens a thought in the prompt, drops all thinking from replies, and passes over tool turns.
R1_LIKE = (
    "{% for m in messages %}"
    "{% if m.role == 'system' %}{{ m.content }}"
    "{% elif m.role == 'user' %}{{ '<|im_start|>User' + m.content }}"
    "{% elif m.role == 'assistant' %}"
    "{{ '<|im_start|>Assistant\n' + m.content.split('</think>')[-1] + '<|im_end|>' }}{% endif %}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>Assistant\n<think>\n' }}{% endif %}"
)
END = "<|im_end|>"


def byte_level(template=CHATML, *, eos=END):
    tokenizer = tiny_tokenizer()
    tokenizer.add_tokens(["<think>", "</think>"])
    tokenizer.chat_template, tokenizer.eos_token = template, eos
    return tokenizer


def sentencepiece_like():
    """Puts a space and a BOS before any text, merges across words, and falls back on bytes."""
    bpe = Tokenizer(models.BPE(byte_fallback=True))
    bpe.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="always", split=False)
    bpe.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    )
    tokens = ["<s>", "<|im_start|>", END, *(f"<0x{byte:02X}>" for byte in range(256))]
    trainer = trainers.BpeTrainer(vocab_size=330, special_tokens=tokens, show_progress=False)
    bpe.train_from_iterator(["There are 3 + 4 = 7 apples. Wait, that step is wrong."], trainer)
    config = json.loads(bpe.to_str())
    del config["added_tokens"][3:]  # The bytes are ordinary tokens.
    bpe = Tokenizer.from_str(json.dumps(config))
    bpe.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    return PreTrainedTokenizerFast(
        tokenizer_object=bpe, bos_token="<s>", eos_token=END, chat_template="<s>" + CHATML
    )


def trained_text(tokenizer, labels):
    return tokenizer.decode([label for label in labels if label != -100])
