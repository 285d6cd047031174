"""Lay a solution out as a process reward model was trained to see it."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

Encoded = tuple[list[int], list[int]]
"""The tokens, and for each step the index of the one at which it is scored."""

SHEPHERD_TAG = "ки"
_QWEN_TAG = "<extra_0>"
_QWEN_SYSTEM = "Please reason step by step, and put your final answer within \\boxed{}."
_NUMBERED = re.compile(r"^Step \d+: ?")


def separated(
    tokenizer: Any, question: str, steps: Sequence[str], separator: str, chat: bool
) -> Encoded:
    pieces = [step.strip() + separator for step in steps]
    if chat:
        return _in_chat(tokenizer, [{"role": "user", "content": question}], pieces)
    return _encoded(tokenizer, f"{question}\n", pieces, "", special_tokens=True)


def qwen(tokenizer: Any, question: str, steps: Sequence[str]) -> Encoded:
    turns = [{"role": "system", "content": _QWEN_SYSTEM}, {"role": "user", "content": question}]
    return _in_chat(tokenizer, turns, [step.strip() + _QWEN_TAG for step in steps])


def shepherd(tokenizer: Any, question: str, steps: Sequence[str]) -> Encoded:
    """Each step is one numbered line. It is scored at its tag, before the line ends."""
    lines = (_NUMBERED.sub("", " ".join(step.split())) for step in steps)
    pieces = [
        ("\n" if number > 1 else "") + f"Step {number}: {line} {SHEPHERD_TAG}"
        for number, line in enumerate(lines, 1)
    ]
    return _encoded(tokenizer, f"{question} ", pieces, "", special_tokens=True)


def skywork(tokenizer: Any, question: str, steps: Sequence[str], separator: str) -> Encoded:
    """Each line is tokenized alone, so that the separator never merges with what precedes it."""
    ids: list[int] = tokenizer.encode(f"{tokenizer.bos_token or ''}{question}\n")
    end, ends = tokenizer.encode(separator, add_special_tokens=False)[-1], []
    for step in steps:
        for line in step.strip().split(separator):
            ids += [*tokenizer.encode(line, add_special_tokens=False), end]
        ends.append(len(ids) - 1)
    return ids, ends


def _in_chat(tokenizer: Any, turns: list[dict[str, str]], pieces: list[str]) -> Encoded:
    # Templates trim messages, which would take the last separator away.
    turns = [*turns, {"role": "assistant", "content": "\0"}]
    before, _, after = tokenizer.apply_chat_template(turns, tokenize=False).rpartition("\0")
    return _encoded(tokenizer, before, pieces, after, special_tokens=False)


def _encoded(
    tokenizer: Any, before: str, pieces: list[str], after: str, *, special_tokens: bool
) -> Encoded:
    text = before + "".join(pieces) + after
    encoded = tokenizer(text, add_special_tokens=special_tokens, return_offsets_mapping=True)
    # An end token that the tokenizer adds has no place in the text, and goes after all of it.
    starts = [
        start if end or not index else len(text)
        for index, (start, end) in enumerate(encoded["offset_mapping"])
    ]
    ends = (len(before) + end for end in accumulate(map(len, pieces)))
    return encoded["input_ids"], [bisect_left(starts, end) - 1 for end in ends]
