"""Read a reply into spans: thought, answer, call and output. No other module knows a thinking tag.

A reply is stored as it was written. Its thought is respelled only for a model that goes on from
it or is trained on it.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum


@dataclass(frozen=True, slots=True)
class Marks:
    """How a family of models sets off its thought, with the space that its template leaves."""

    opening: str
    closing: str
    direct: str = ""
    """What starts a reply that has no thought."""

    @property
    def tags(self) -> tuple[str, str]:
        return self.opening.strip(), self.closing.strip()

    def set_off(self, reply: str) -> bool:
        """Whether the reply holds a thought between these marks."""
        return self.tags[1] in reply or reply.lstrip().startswith(self.tags[0])


USUAL = Marks("<think>\n", "\n</think>\n\n")
_HARMONY = Marks(
    "<|channel|>analysis<|message|>",
    "<|end|><|start|>assistant<|channel|>final<|message|>",
    "<|channel|>final<|message|>",
)
_MARKS = (
    USUAL,
    _HARMONY,  # gpt-oss
    Marks("<|channel>thought\n", "\n<channel|>"),  # Gemma
    Marks("[THINK]", "[/THINK]"),  # Mistral
    Marks("<seed:think>", "</seed:think>"),
    Marks("◁think▷", "◁/think▷"),  # Kimi
    Marks("<|START_THINKING|>", "<|END_THINKING|>"),  # Command
    Marks(  # Inkling
        "<|content_thinking|>",
        "<|end_message|><|message_model|><|content_text|>",
        "<|content_text|>",
    ),
    Marks(  # Muse
        " to=self<|message|>",
        "<|eom|><|start|>assistant to=user<|message|>",
        " to=user<|message|>",
    ),
    Marks("<thought>\n", "\n</thought>\n\n"),
    Marks("<thinking>\n", "\n</thinking>\n\n"),
    Marks("<|begin_of_thought|>\n\n", "\n\n<|end_of_thought|>\n\n"),
)


def _any_of(tags: Iterable[str]) -> str:
    """In any case. The first character stays a literal, by which `re` skips through a text."""
    return "|".join(f"{re.escape(tag[0])}(?i:{re.escape(tag[1:])})" for tag in tags if tag)


# A log of gpt-oss may hold its turn's header, or have lost its special tokens.
OPENS = _any_of([f"<|start|>assistant{_HARMONY.opening}", *(m.tags[0] for m in _MARKS)])
CLOSES = _any_of(["assistantfinal", *(marks.tags[1] for marks in _MARKS)])
"""These two are patterns that SQL can use as well."""
_OPENING = rf"{OPENS}|a(?<![\s\S]a)nalysis\B"
_DIRECT = re.compile(rf"\A\s*(?:{_any_of(marks.direct.strip() for marks in _MARKS)})")
_OPENS, _CLOSES, _TAG = map(re.compile, (_OPENING, CLOSES, f"{_OPENING}|{CLOSES}"))
_BORDER = re.compile(f"{_TAG.pattern}|<(?i:/?tool_(?:call|response))>")
_LEADING = re.compile(rf"\s*(?:{_OPENING})\s*")
_SPACED = re.compile(rf"\s{{0,4}}({_TAG.pattern})\s*")
_TRAILING = re.compile(rf"(?:{OPENS})\s*\Z")
_EMPTY = re.compile(rf"(?:(?:{OPENS})\s*)?(?:{CLOSES})\s*\Z")
END_TOKEN = (
    r"<\|(?:im_end|endoftext|eot_id|eom_id|eot|end|end_of_text|end_of_turn|END_OF_TURN_TOKEN|return"
    r"|pad|eos|finetune_right_pad_id|PAD_TOKEN)\|>|<｜(?:end▁of▁sentence|▁pad▁)｜>"
    r"|</s>|<eos>|<pad>|\[PAD\]|<end_of_turn>|<turn\|>"
)
# A turn may also end where the model began the next one.
_LAST_TOKEN = re.compile(rf"(?:{END_TOKEN}|<[|｜](?i:user|assistant)[|｜]>|<\|im_start\|>)\Z")


class Part(StrEnum):
    THOUGHT = "thought"
    ANSWER = "answer"
    CALL = "call"
    OUTPUT = "output"


@dataclass(frozen=True, slots=True)
class Span:
    part: Part
    start: int
    text: str
    """Without the tags around it."""


def read(reply: str) -> list[Span]:
    """A closing tag with no opening one ends what the prompt had opened."""
    found: list[Span] = []
    part, start = Part.ANSWER, direct.end() if (direct := _DIRECT.match(reply)) else 0
    for tag in _BORDER.finditer(reply, start):
        name = tag[0].lower()
        named = (
            Part.CALL if "tool_call" in name else Part.OUTPUT if "tool_" in name else Part.THOUGHT
        )
        closes = name.startswith("</") or _CLOSES.fullmatch(tag[0])
        if (part is Part.THOUGHT and named is not part) or (part is not Part.ANSWER and not closes):
            continue  # A thought may speak of a call.
        found.append(Span(part, start, reply[start : tag.start()]))
        if closes and named is not part:
            found = [replace(s, part=named) if s.part is Part.ANSWER else s for s in found]
        part, start = Part.ANSWER if closes else named, tag.end()
    return [span for span in (*found, Span(part, start, reply[start:])) if span.text]


def said(reply: str) -> str:
    """The reply without its thinking, its calls, their outputs and its end tokens."""
    return without_end_tokens("\n".join(s.text for s in read(reply) if s.part is Part.ANSWER))


def without_end_tokens(text: str) -> str:
    """Text without the end-of-turn tokens and padding after it."""
    end = len(text.rstrip())
    if not text.endswith((">", "]"), 0, end):
        return text
    whole = end
    while token := _LAST_TOKEN.search(text, max(0, end - 40), end):
        end = token.start()
        while end and text[end - 1].isspace():
            end -= 1
    return text if end == whole else text[:end]


def openings(text: str) -> list[re.Match[str]]:
    return list(_OPENS.finditer(text))


def closings(text: str) -> list[re.Match[str]]:
    return list(_CLOSES.finditer(text))


def leading_tag(text: str) -> str:
    """The opening tag with which a text starts, if any, and the space around it."""
    return tag[0] if (tag := _LEADING.match(text)) else ""


def thinks(reply: str) -> bool:
    return bool(leading_tag(reply) or _CLOSES.search(reply))


def ends_in_thought(start: str, reply: str = "") -> bool:
    """Whether a text that starts as `reply` does stops inside the thought."""
    return not _CLOSES.search(start) and bool(_OPENS.search(start) or _CLOSES.search(reply))


def before_closing(text: str) -> str:
    return _CLOSES.split(text, 1)[0]


def after_thought(reply: str) -> str:
    return _CLOSES.split(reply)[-1]


def untagged(text: str) -> str:
    return _TAG.sub("", text)


def marks_in(text: str) -> Marks:
    """Those that a reply or the source of a chat template uses. The usual ones, if it has none."""
    return next((m for m in _MARKS if m.tags[0] in text or m.tags[1] in text), USUAL)


def missing_opening(reply: str) -> str:
    """What goes before a reply that only closes its thought, since the prompt had opened it."""
    closing = _CLOSES.search(reply)
    opened = not closing or _OPENS.search(reply, 0, closing.start())
    return "" if opened else marks_in(reply).opening


def with_thought(thought: str, answer: str) -> str:
    """One reply, of a thought and an answer that came apart."""
    return f"{USUAL.opening}{thought.strip()}\n{USUAL.tags[1]}\n{answer}"


def respelled(text: str, marks: Marks, prompt: str = "") -> str:
    """A reply, or a piece of one, with these marks. Tags that the prompt asks for stay."""

    def respell(tag: re.Match[str]) -> str:
        is_asked = not tag[1].isalpha() and tag[1].replace("/", "") in prompt
        if tag[1] in marks.tags or is_asked:
            return tag[0]
        return marks.closing if _CLOSES.fullmatch(tag[1]) else marks.opening

    text = _DIRECT.sub("", text)
    is_foreign = any(tag not in marks.tags for tag in _TAG.findall(text))
    return _SPACED.sub(respell, text) if is_foreign else text


def split_prompt(prompt: str, *, thinking: bool) -> tuple[str, str]:
    """A rendered prompt, and the tag at its end with which the template opens a thought, if any.

    Before a reply that is `thinking`, an empty thought that the template wrote is left out.
    """
    tail = max(len(prompt) - 200, 0)
    if thinking and (empty := _EMPTY.search(prompt, tail)):
        return prompt[: empty.start()], ""
    opening = _TRAILING.search(prompt, tail)
    return (prompt[: opening.start()], opening[0]) if opening else (prompt, "")
