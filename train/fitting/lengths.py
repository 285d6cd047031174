"""How many tokens a job's rows can come to, and how many its model can read."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from transformers import AutoConfig

from corrigo.synth.engines.local.checkpoint import find_checkpoint
from corrigo.synth.engines.local.weights import context_of
from corrigo.synth.engines.protocol import rough_tokens
from corrigo.synth.tasks.task import Task, chat
from corrigo.train.chat_layout import ChatLayout
from corrigo.train.data import read_ladders
from corrigo.train.exports.target import layout_arguments
from corrigo.train.fitting.job import Job

# What a chat template puts around a turn, and around a tool's output.
_FRAME = 32


def layout_for(task: Task, tokenizer: Any) -> ChatLayout:
    return ChatLayout(tokenizer, **layout_arguments(task))


def longest_row(job: Job, rows: pa.Table, layout: ChatLayout) -> int:
    """In RL, the longest prompt."""
    if job.stage == "rl":
        return _longest_prompt(job, rows, layout)
    if job.stage == "sft":
        return int(pc.max(pc.list_value_length(rows["input_ids"])).as_py())
    prompt, *replies = (
        pc.list_value_length(rows[f"{part}_ids"]) for part in ("prompt", "chosen", "rejected")
    )
    return int(pc.max(pc.add(prompt, pc.max_element_wise(*replies))).as_py())


def episode_length(job: Job, written: int) -> int:
    """The most that follows a prompt in RL, if the model writes so many tokens."""
    assert job.rl is not None
    if (tools := job.task.tools) is None:
        return written
    calls = max(job.rl.call_caps or [tools.max_calls])
    return written + calls * rough_tokens(" " * tools.output_characters) + (calls + 1) * _FRAME


def model_config(job: Job) -> Any:
    checkpoint = find_checkpoint(job.model, job.revision)
    while checkpoint.base:
        checkpoint = checkpoint.base
    return AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False)


def model_context(job: Job) -> int:
    return context_of(model_config(job).get_text_config())


def _longest_prompt(job: Job, rows: pa.Table, layout: ChatLayout) -> int:
    tokenizer, frame = layout.tokenizer, layout.render(chat("", job.task.system))
    texts = [
        rung.prompt + (ladder.history or "")  # Its JSON stands in for the framing of its turns.
        for ladder in read_ladders(rows)
        for rung in ladder.rungs
    ]
    framing, *lengths = map(len, tokenizer([frame, *texts], add_special_tokens=False).input_ids)
    return framing + max(lengths) + 2  # Where two texts meet, their tokens may differ.
