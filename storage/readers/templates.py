"""Take a chat template off text that a log kept as the model saw it."""

import re
from typing import NamedTuple

from corrigo.storage.spans import END_TOKEN, without_end_tokens

_ROLE = "(system|developer|user|assistant|model|tool|ipython)"
_OPENING = re.compile(
    r"(?:\s|<s>|<bos>|<BOS_TOKEN>|<sop>|\[gMASK\]|<｜begin▁of▁sentence｜>"
    rf"|<\|(?:begin_of_text|startoftext)\|>|{END_TOKEN})*+"
)
_SPECIAL_HEADER = re.compile(
    rf"""<\|im_start\|>{_ROLE}(?:<\|im_sep\|>|\n|\Z)
    | <\|(?:start_header_id|header_start|start_of_role)\|>{_ROLE}<\|\w+\|>
    | (?:<start_of_turn>|<\|turn>){_ROLE}(?:\n|\Z)
    | <\|start\|>{_ROLE}(?:<\|message\|>)?
    | <\|im_[a-z]+\|>{_ROLE}<\|im_middle\|>
    | <[|｜](?i:{_ROLE})[|｜]>
    | <\|START_OF_TURN_TOKEN\|><\|(SYSTEM|USER|CHATBOT)_TOKEN\|>
    | \[(SYSTEM_PROMPT|/?INST)\]""",
    re.VERBOSE,
)
# What is left of those when a trainer decodes without special tokens.
# Llama's run on from the text before them, and Granite's into the text after.
_BARE_HEADER = re.compile(rf"^{_ROLE}(?:\n|\Z)", re.MULTILINE)
_RUN_ON_HEADER = re.compile(rf"(?<! ){_ROLE}(?:\n\n|\Z)")
_GLUED_HEADER = re.compile(r"^(system|user|assistant)(?![a-z ])", re.MULTILINE)
_PROSE_HEADER = re.compile(
    r"(?<!\S)(User|USER|Human|Assistant|ASSISTANT):|^### (Instruction|Response):", re.M
)
# An agent's log may hold its whole prompt: Alpaca's, or ReAct's with its worked examples.
_ALPACA = re.compile(r"(?:Below is an instruction[^\n]*\s+)?### Instruction:")
_REACT_QUESTION = re.compile(r"^Question: ?(?!.*^Question:)", re.MULTILINE | re.DOTALL)
_REACT_STEP = re.compile(r"^(?:Thought|Action)(?: ?1)?:", re.MULTILINE)
_ROLES = {
    **dict.fromkeys(("system_prompt", "developer"), "system"),
    **dict.fromkeys(("inst", "human", "instruction"), "user"),
    **dict.fromkeys(("/inst", "chatbot", "model", "response"), "assistant"),
    "ipython": "tool",
}
# A template writes these itself, and would write them again around the stored system message.
_PREAMBLE = re.compile(
    r"""\A(?: Cutting\ Knowledge\ Date:.*\nToday\ Date:.*
            | \#\#\ Metadata\n(?s:.*?)\#\#\ Custom\ Instructions
            | You\ are\ ChatGPT(?s:.*)\#\ Valid\ channels:.*
            | \#\ Instructions\n )
    | \[/SYSTEM_PROMPT\](?s:.*)""",
    re.VERBOSE,
)
_LLAMA_2_SYSTEM = re.compile(r"<<SYS>>(.*?)<</SYS>>", re.DOTALL)
# verl decodes a turn that its loop has added with no line break before the header.
_ADDED_TURN = re.compile(
    r"(?:<\|im_end\|>)?\n?(?:<\|im_start\|>)?(?:user|tool)\n"
    r"(<tool_response>(?:(?!(?:user|tool)\n<tool_response>).)*?</tool_response>)"
    r"(?:<\|im_end\|>)?(?:\n(?:<\|im_start\|>)?assistant(?:\n|\Z)|\s*\Z)"
    r"|(?:<\|im_end\|>\n?<\|im_start\|>|\n|(?<=[.?!>}]))user\n((?:(?![\n.?!>}]user\n).)*?)"
    r"(?:<\|im_end\|>)?\n(?:<\|im_start\|>)?assistant\n",
    re.DOTALL,
)
_TOOL_RESPONSE = re.compile(r"<tool_response>\n?(.*?)\n?</tool_response>", re.DOTALL)


class Turn(NamedTuple):
    role: str
    text: str
    closed: bool = True
    """False for the last turn of a prompt, which the model was to carry on."""


def read_template(text: str) -> list[Turn] | None:
    """The turns of a rendered chat, or None if the text is not one."""
    opening = _OPENING.match(text)
    text = text[opening.end() :] if opening else text
    if not (headers := _headers(text)):
        return _react_log(text)
    turns = [Turn("system", text[: headers[0].start()].strip())]
    for header, following in zip(headers, [*headers[1:], None], strict=True):
        role = header[header.lastindex or 0].lower()
        role = _ROLES.get(role, role)
        body = text[header.end() : following and following.start()].lstrip()
        said = without_end_tokens(body)
        closed = following is not None or said != body
        if role == "system":
            said = _PREAMBLE.sub("", said)
        elif system := _LLAMA_2_SYSTEM.match(said):
            turns.append(Turn("system", system[1].strip()))
            said = said[system.end() :]
        turns.append(Turn(role, said.strip() if closed else said, closed))
    # Special tokens leave no doubt, even where nothing yet follows the user's turn.
    needed = {"user"} if _SPECIAL_HEADER.match(text) else {"user", "assistant"}
    if not needed <= {turn.role for turn in turns}:
        return None
    return [turn for turn in turns if turn.text or turn.role != "system"]


def is_whole_chat(text: str) -> bool:
    """Whether a text starts as a rendered chat does. A reply that runs on into one does not."""
    text = text.lstrip()
    opening = _OPENING.match(text)
    if (opening and opening.end()) or _ALPACA.match(text) or _react_log(text):
        return True
    return any(header.start() == 0 for header in _headers(text)[:1])


def without_header(reply: str) -> str:
    """A model writes its turn's header itself if the prompt has left it out."""
    header = _SPECIAL_HEADER.match(reply)
    is_own = header and header[header.lastindex or 0].lower() in ("assistant", "model")
    return reply[header.end() :].lstrip("\n") if header and is_own else reply


def read_tool_turns(response: str) -> list[Turn] | None:
    """The turns of an agent's response that was decoded whole, with the headers between them."""
    if "user\n" not in response and "<tool_response>" not in response:
        return None
    first, *rest = _ADDED_TURN.split(response)
    turns = [Turn("assistant", first)]
    for outputs, user, said in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        turns += [Turn("tool", outputs) if outputs else Turn("user", user), Turn("assistant", said)]
    return turns if rest else None


def tool_responses(text: str) -> list[str]:
    """The outputs in a message that is nothing else, without the tags that a template adds."""
    return [] if _TOOL_RESPONSE.sub("", text).strip() else _TOOL_RESPONSE.findall(text)


def _react_log(text: str) -> list[Turn] | None:
    if "\nAction" not in text or _REACT_STEP.match(text):
        return None
    question = _REACT_QUESTION.search(text)
    step = question and _REACT_STEP.search(text, question.end())
    if not question or not step or "\nAction" not in text[step.start() - 1 :]:
        return None
    parts = text[: question.start()], text[question.end() : step.start()], text[step.start() :]
    turns = map(Turn, ("system", "user", "assistant"), map(str.strip, parts))
    return [turn for turn in turns if turn.text]


def _headers(text: str) -> list[re.Match[str]]:
    # DeepSeek's system message has no header. Under any other template, text that comes before the
    # first header means that the markers are merely quoted.
    if _SPECIAL_HEADER.match(text) or "<｜User｜>" in text:
        return list(_SPECIAL_HEADER.finditer(text))
    if text.startswith(("system\n", "user\n")):
        return max((list(h.finditer(text)) for h in (_BARE_HEADER, _RUN_ON_HEADER)), key=len)
    if _GLUED_HEADER.match(text) and text.endswith("\nassistant"):
        return list(_GLUED_HEADER.finditer(text))
    if _ALPACA.match(text):
        return [header for header in _PROSE_HEADER.finditer(text) if header[2]]
    # A dialogue in prose is a prompt only if it stops where the assistant is to speak.
    if text[-40:].rstrip().endswith((":", ">")):
        headers = list(_PROSE_HEADER.finditer(text))
        if headers and len(text) - headers[-1].end() < 80:
            return headers
    return []
