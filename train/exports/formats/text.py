"""Formats of plain strings: `prompt-completion`, `trl-dpo` and `stepwise`.

TRL trains on all of a completion and none of its prompt, and ends every completion with an EOS.
A prompt that already holds the chat template can stop in the middle of the assistant's turn, so
masked text goes there. An unfinished turn cannot be expressed.
"""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from corrigo.storage import spans
from corrigo.train.examples import Example, LeftOut, Run, Turn, text_of
from corrigo.train.exports.formats.format import ORIGIN, Format, Kept, Row, origin
from corrigo.train.exports.target import Target

UNFINISHED = LeftOut(
    "the text stops in mid-solution, and this format would teach the model to end there"
)
MASKED_END = LeftOut("the text ends masked, and this format would train on it")
LOST_LOSS = "trained text that precedes masked text moved into the prompt with it, and gets no loss"


def _prompt_completion(row: Row, target: Target) -> Kept | LeftOut:
    example = Example.from_row(row)
    parts = example.fault() or _split(example, target)
    if isinstance(parts, LeftOut):
        return parts
    prompt, (completion,) = _at_token_border(parts[0], [parts[1]], target)
    trained = sum(run.train for turn in example.turns for run in turn.runs)
    converted = {"prompt": prompt, "completion": completion, **origin(row)}
    return Kept(converted, LOST_LOSS if trained > 1 else None)


def _preference(row: Row, target: Target) -> Kept | LeftOut:
    prompts, endings = set(), []
    for example in Example.sides_of(row):
        parts = example.fault() or _split(example, target)
        if isinstance(parts, LeftOut):
            return parts
        prompts.add(parts[0])
        endings.append(parts[1])
    if len(prompts) > 1:
        return LeftOut("only one side thinks, and the chat template always opens a thought")
    prompt, (chosen, rejected) = _at_token_border(prompts.pop(), endings, target)
    return Kept({"prompt": prompt, "chosen": chosen, "rejected": rejected, **origin(row)})


def _stepwise(row: Row, _: Target) -> Kept | LeftOut:
    # The shape has no system message, and its trainers put their own separator between steps.
    prompt = "\n\n".join(filter(None, (row["system"], row["prompt"])))
    steps = [step.strip() for step in row["steps"]]
    ids = {"id": row["id"], "problem_id": row["problem_id"]}
    return Kept({"prompt": prompt, "completions": steps, "labels": row["labels"], **ids})


def _split(example: Example, target: Target) -> tuple[str, str] | LeftOut:
    """The text up to the end of the last masked run, and the text after it."""
    if not example.finished:
        return UNFINISHED
    if not example.turns[-1].runs[-1].train:
        return MASKED_END
    if target.name is None:
        *context, last = (run for turn in example.respelled().turns for run in _spaced(turn).runs)
        opening = "\n\n".join(filter(None, (example.system, example.prompt)))
        return opening + text_of(context), last.text
    layout = target.layout
    if any(layout.controls_in(spans.respelled(turn.text, spans.USUAL)) for turn in example.turns):
        return LeftOut("the text spells out a token that starts or ends a turn")
    laid = layout.lay(example)
    if isinstance(laid, LeftOut):
        return laid
    prompt = laid.prompt + text_of(laid.runs[:-1])
    return prompt.removeprefix(target.automatic_bos), laid.runs[-1].text


def _spaced(turn: Turn) -> Turn:
    return replace(turn, runs=(Run("\n\n", False), *turn.opened().runs))


def _at_token_border(prompt: str, endings: list[str], target: Target) -> tuple[str, list[str]]:
    """Move the prompt's trailing space to the endings, if the tokenizer joins it to them.

    TRL tokenizes prompt and completion together, and warns if that changes the prompt's tokens.
    """
    bare = prompt.rstrip()
    if target.name is None or bare == prompt or _is_border(prompt, endings, target):
        return prompt, endings
    spaced = [prompt[len(bare) :] + ending for ending in endings]
    return (bare, spaced) if _is_border(bare, spaced, target) else (prompt, endings)


def _is_border(prompt: str, endings: Sequence[str], target: Target) -> bool:
    # Only the text near the border bears on it.
    near, encode = prompt[-64:], target.masker.prompt_ids
    ids = encode(near)
    return all(encode(near + ending[:32])[: len(ids)] == ids for ending in endings)


def _length(prompt: str, endings: Sequence[str], target: Target) -> int:
    tokenizer = target.layout.tokenizer
    eos = tokenizer.eos_token or ""
    texts = [prompt + ending.removesuffix(eos) + eos for ending in endings]
    return max(map(len, tokenizer(texts, verbose=False)["input_ids"]))


_TEXT = pa.string()
PROMPT_COMPLETION = Format(
    view="sft",
    schema=pa.schema([("prompt", _TEXT), ("completion", _TEXT), *ORIGIN]),
    convert=_prompt_completion,
    length=lambda row, target: _length(row["prompt"], [row["completion"]], target),
    templated=True,
)
TRL_DPO = Format(
    view="preferences",
    schema=pa.schema([("prompt", _TEXT), ("chosen", _TEXT), ("rejected", _TEXT), *ORIGIN]),
    convert=_preference,
    length=lambda row, target: _length(row["prompt"], [row["chosen"], row["rejected"]], target),
    templated=True,
)
STEPWISE = Format(
    view="step_labels",
    schema=pa.schema(
        [
            ("prompt", _TEXT),
            ("completions", pa.list_(_TEXT)),
            ("labels", pa.list_(pa.bool_())),
            *ORIGIN[:2],
        ]
    ),
    convert=_stepwise,
    length=lambda row, target: _length(row["prompt"], ["\n".join(row["completions"])], target),
)
