"""Turn messages into the text that a model was trained to continue."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from corrigo.storage import spans
from corrigo.storage.errors import UserError
from corrigo.storage.records.segments import Role
from corrigo.synth.engines.local.checkpoint import find_checkpoint
from corrigo.synth.engines.local.pages import common_length
from corrigo.synth.engines.protocol import Message, Request, RequestFailed

# For a base model that ships no template.
_PLAIN_TEMPLATE = (
    "{{ bos_token or '' }}{% for message in messages %}"
    "{{ message.role | capitalize }}:\n{{ message.content }}"
    "{{ eos_token if message.role == 'assistant' else '\n\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ 'Assistant:\n' }}{% endif %}"
)
_DATE = re.compile(r"""\bstrftime_now\(\s*(["'])(.*?)\1\s*\)""")
_CALL = "<tool_call>"
_FIXED_DAY = datetime(2026, 1, 1)


def load_tokenizer(name: str, revision: str | None = None) -> Any:
    """The tokenizer of a Hub model, a folder or an adapter. It always has a chat template."""
    folder = find_checkpoint(name, revision).tokenizer_folder()
    return _read_tokenizer(folder, max(path.lstat().st_mtime_ns for path in folder.iterdir()))


@lru_cache(maxsize=4)
def _read_tokenizer(folder: Path, _changed_at: int) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise UserError(f"Cannot load the tokenizer in {folder}: {cause}") from None
    tokenizer.chat_template = tokenizer.chat_template or _PLAIN_TEMPLATE
    return tokenizer


def apply_template(
    tokenizer: Any,
    turns: Sequence[dict[str, Any]],
    tools: Sequence[dict[str, Any]] = (),
    **options: bool,
) -> str:
    """A template that prints today's date is given a fixed one, or tokens would change daily."""
    declared = list(tools) or None
    template = _with_fixed_date(tokenizer.get_chat_template(tools=declared))
    return str(
        tokenizer.apply_chat_template(
            list(turns), tools=declared, chat_template=template, tokenize=False, **options
        )
    )


@lru_cache(maxsize=8)
def _with_fixed_date(template: str) -> str:
    return _DATE.sub(lambda call: call[1] + _FIXED_DAY.strftime(call[2]) + call[1], template)


def render_prompt(
    tokenizer: Any,
    messages: Sequence[Message],
    *,
    thinking: bool,
    tools: Sequence[dict[str, Any]] = (),
) -> str:
    """The conversation, up to the start of the assistant's turn. It holds its special tokens."""
    from jinja2 import TemplateError

    turns = [{"role": str(message.role), "content": message.content} for message in messages]
    if tools and "tools" not in tokenizer.get_chat_template(tools=list(tools)):
        turns = _declare_tools(turns, tools)
    failure = None
    for candidate in (turns, _as_two_party_chat(turns)):
        try:
            return apply_template(
                tokenizer, candidate, tools, add_generation_prompt=True, enable_thinking=thinking
            )
        except TemplateError as error:
            failure = failure or error
    raise UserError(f"The chat template of {tokenizer.name_or_path} fails: {failure}")


def marks_of(tokenizer: Any) -> spans.Marks:
    """How the model sets off a thought."""
    return spans.marks_in(tokenizer.get_chat_template())


def begin_turn(tokenizer: Any, prompt: str, prefix: str) -> tuple[str, str]:
    """The text for the model to continue, and the text to put before what it writes.

    Some templates open the thought themselves. That tag belongs to the response: it goes before a
    fresh completion, and a prefix, being part of a response, brings its own.
    """
    marks = marks_of(tokenizer)
    start = spans.respelled(prefix, marks, prompt)
    lead, opening = spans.split_prompt(prompt, thinking=marks.set_off(start))
    if not prefix:
        return prompt, opening
    return lead + ("" if marks.set_off(start) else marks.direct) + start, ""


def open_turn(tokenizer: Any, request: Request) -> tuple[str, str]:
    """`begin_turn` for a whole request."""
    prompt = render_prompt(
        tokenizer, request.messages, thinking=request.thinking, tools=request.tools
    )
    text, opening = begin_turn(tokenizer, prompt, request.prefix)
    # With tools, a schema describes a call. A model writes one best after the tag that it knows.
    if request.tools and request.schema and _CALL in prompt and not (request.prefix or opening):
        text += f"{_CALL}\n"
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise RequestFailed(f"The prompt is not valid Unicode: {error.reason}.") from None
    return text, opening


def tokens_to_score(tokenizer: Any, request: Request, text: str) -> tuple[list[int], int]:
    """The tokens of a reply that goes on with `text`, and how many of them are only given."""
    given, whole = (
        tokenizer.encode(open_turn(tokenizer, each)[0], add_special_tokens=False)
        for each in (request, replace(request, prefix=request.prefix + text))
    )
    # Nothing predicts the very first token.
    return whole, max(common_length(given, whole), 1)


def _declare_tools(
    turns: list[dict[str, str]], tools: Sequence[dict[str, Any]]
) -> list[dict[str, str]]:
    """A template that knows no tools would drop them without a word."""
    declared = (
        "You can call these functions:\n"
        + "\n".join(json.dumps(tool.get("function", tool)) for tool in tools)
        + '\nTo call one, write <tool_call>{"name": ..., "arguments": {...}}</tool_call>'
    )
    if turns and turns[0]["role"] == Role.SYSTEM:
        declared, turns = f"{turns[0]['content']}\n\n{declared}", turns[1:]
    return [{"role": str(Role.SYSTEM), "content": declared}, *turns]


def _as_two_party_chat(turns: list[dict[str, str]]) -> list[dict[str, str]]:
    """For templates that refuse a system or a tool turn: the user says those."""
    merged: list[dict[str, str]] = []
    for turn in turns:
        role = str(Role.ASSISTANT if turn["role"] == Role.ASSISTANT else Role.USER)
        if merged and merged[-1]["role"] == role:
            merged[-1]["content"] += "\n\n" + turn["content"]
        else:
            merged.append({"role": role, "content": turn["content"]})
    return merged
