"""Lay an example out as text, in a model's chat template.

The template never sees the assistant's text. Templates trim it, strip its thinking, and render a
finished turn differently from one being generated. So the prompt is rendered just as it was for
sampling, and what ends a turn is read off a conversation that has a placeholder for a reply.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import jinja2

from corrigo.storage.errors import UserError
from corrigo.storage.records.segments import Role
from corrigo.synth.engines.chat_template import render_prompt
from corrigo.synth.engines.protocol import Message
from corrigo.synth.task import chat
from corrigo.train.examples import Example, LeftOut, Run, Turn, joined

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

THINK, END_THINK = "<think>", "</think>"
_PLACEHOLDER = "CorrigoReplyPlaceholder"
_OPENS_THOUGHT = re.compile(r"\s*<think>\n?")


@dataclass(frozen=True, slots=True)
class Laid:
    """An example as the model reads it."""

    prompt: str
    runs: tuple[Run, ...]
    markup: tuple[range, ...]
    """The stretches of the runs' text that are the template's. The rest is the assistant's."""


class Layout:
    def __init__(self, tokenizer: "PreTrainedTokenizerBase", *, thinking: bool) -> None:
        self.tokenizer = tokenizer
        self._thinking = thinking
        self._added: set[str] = set(tokenizer.get_added_vocab())
        self.end_of_turn = self._find_end_of_turn()
        frame = self.render(chat("?"))
        special = {t.content for t in tokenizer.added_tokens_decoder.values() if t.special}
        controls = {token for token in special if token in frame} - {THINK, END_THINK}
        controls |= {self.end_of_turn, tokenizer.eos_token or self.end_of_turn}
        self.control = re.compile("|".join(map(re.escape, sorted(controls))))
        """Text that the tokenizer would take for the start or the end of a turn."""

    def render(self, messages: Sequence[Message]) -> str:
        """The conversation, up to where the assistant's next turn starts."""
        return render_prompt(self.tokenizer, tuple(messages), thinking=self._thinking)

    def lay(self, example: Example) -> Laid | LeftOut:
        """A turn's end is trained if the text before it is. An unfinished turn has no end."""
        history = list(chat(example.prompt, example.system))
        pieces: list[tuple[Run, bool]] = []
        prompt = before = ""
        replied = False
        for index, turn in enumerate(example.turns):
            if turn.role is not Role.ASSISTANT:
                history.append(Message(turn.role, turn.text))
                continue
            if not replied:
                prompt = before = self.render(history)
            elif (between := self._between_replies(history)) is None:
                return LeftOut("the chat template cannot show one of their turns")
            else:
                pieces.append((Run(before := between, False), True))
            pieces += [(run, False) for run in _after(before, turn)]
            if example.finished or index < len(example.turns) - 1:
                pieces.append((Run(self.end_of_turn, turn.runs[-1].train), True))
            history.append(Message(Role.ASSISTANT, _PLACEHOLDER))
            replied = True
        markup, start = [], 0
        for run, is_markup in pieces:
            if is_markup:
                markup.append(range(start, start + len(run.text)))
            start += len(run.text)
        return Laid(prompt, joined(run for run, _ in pieces), tuple(markup))

    def _between_replies(self, history: Sequence[Message]) -> str | None:
        """What stands between the end of the last reply and the start of the next."""
        emptied = [*history[:-1], Message(history[-1].role, "")]
        try:
            between, bare = (self.render(m).rpartition(_PLACEHOLDER)[2] for m in (history, emptied))
        except (jinja2.TemplateError, UserError, TypeError):
            return None
        if between == bare:  # Some templates pass over a role that they do not know.
            return None
        lead, found, rest = between.partition(self.end_of_turn)
        return rest if found and not lead.strip() else between

    def _find_end_of_turn(self) -> str:
        """The template's own token for it. A base model's EOS is often another."""
        if self.tokenizer.chat_template:
            conversation = [
                {"role": "user", "content": "?"},
                {"role": "assistant", "content": _PLACEHOLDER},
            ]
            text = self.tokenizer.apply_chat_template(conversation, tokenize=False)
            tail: str = text.partition(_PLACEHOLDER)[2].strip()
            if tokens := [token for token in self._added if tail.startswith(token)]:
                return max(tokens, key=len)
            if tail:
                return tail.splitlines()[0]
        if not self.tokenizer.eos_token:
            raise UserError(
                f"The tokenizer {self.tokenizer.name_or_path} has no token that ends a turn. "
                "Give it an `eos_token`, or name another with --tokenizer."
            )
        return str(self.tokenizer.eos_token)


def _after(before: str, turn: Turn) -> tuple[Run, ...]:
    """The turn's runs, made to follow a template that may itself have opened a thought."""
    if not before.rstrip().endswith(THINK):
        return turn.runs
    if opener := _OPENS_THOUGHT.match(turn.text):
        runs, skip = [], opener.end()
        for run in turn.runs:
            runs.append(Run(run.text[skip:], run.train))
            skip = max(0, skip - len(run.text))
        return tuple(runs)
    if END_THINK in turn.text:
        return turn.runs
    # A reply without thinking would otherwise teach the model to answer inside its thought.
    return (Run(f"\n{END_THINK}\n\n", False), *turn.runs)
