"""Lay an example out as text, in a model's chat template.

The template never sees the assistant's text. Templates trim it, strip its thinking, and render a
finished turn differently from one being generated. So the prompt is rendered just as it was for
sampling, and what ends a turn is read off a conversation that has a placeholder for a reply.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jinja2

from corrigo.storage import spans
from corrigo.storage.errors import UserError
from corrigo.storage.records.segments import Role
from corrigo.synth.engines.chat_template import marks_of, render_prompt
from corrigo.synth.engines.protocol import Message
from corrigo.synth.tasks.task import chat
from corrigo.train.examples import Example, LeftOut, Run, Turn, joined, text_of

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

Tools = Sequence[dict[str, Any]]
_PLACEHOLDER = "CorrigoReplyPlaceholder"


@dataclass(frozen=True, slots=True)
class Laid:
    """An example as the model reads it."""

    prompt: str
    runs: tuple[Run, ...]
    cuts: tuple[int, ...]
    """Further places in the runs' text that no token may lie across."""


class ChatLayout:
    def __init__(
        self,
        tokenizer: "PreTrainedTokenizerBase",
        *,
        thinking: bool,
        tools: Tools = (),
    ) -> None:
        self.tokenizer = tokenizer
        self._thinking, self._tools, self._marks = thinking, tools, marks_of(tokenizer)
        self._added: list[str] = [token for token in tokenizer.get_added_vocab() if token.strip()]
        self.end_of_turn = self._find_end_of_turn()
        frame = self.render(chat("?"))
        special = {t.content for t in tokenizer.added_tokens_decoder.values() if t.special}
        controls = {token for token in special if token in frame} - {*self._marks.tags}
        controls |= {self.end_of_turn, tokenizer.eos_token or self.end_of_turn}
        spelt = "|".join(map(re.escape, sorted(controls)))
        self._control = re.compile(f"{spans.OPENS}|{spans.CLOSES}|({spelt})")

    def controls_in(self, text: str) -> list[int]:
        """Where the tokenizer would find a turn's start or end, outside the tags of a thought."""
        return [match.start() for match in self._control.finditer(text) if match[1]]

    def render(
        self, messages: Sequence[Message], *, thinks: bool = False, tools: Tools | None = None
    ) -> str:
        """The conversation, up to where the assistant's next turn starts.

        A reply that `thinks` is asked for in thinking mode, whatever the task says.
        """
        thinking = self._thinking or thinks
        tools = self._tools if tools is None else tools
        return render_prompt(self.tokenizer, tuple(messages), thinking=thinking, tools=tools)

    def lay(self, example: Example) -> Laid | LeftOut:
        """A turn's end is trained if the text before it is. An unfinished turn has no end."""
        history = list(chat(example.prompt, example.system))
        example, marks = example.respelled(self._marks), self._marks
        prompt, thinks = "", example.thinks(marks)
        runs: list[Run] = []
        cuts: list[int] = []
        for turn in example.turns:
            if turn.role is not Role.ASSISTANT:
                history.append(Message(turn.role, turn.text))
                continue
            if not runs:
                before = self.render(history, thinks=thinks, tools=example.tools)
                lead, reply = _share_thought(before, turn, marks)
                prompt = lead
            elif between := self._between_replies(history, thinks):
                end, before = between
                lead, reply = _share_thought(before, turn, marks)
                runs += [Run(end, runs[-1].train), Run(lead, False)]
            else:
                return LeftOut("the chat template cannot show one of the turns")
            start = len(text_of(runs))
            if before.rstrip().endswith(marks.tags[0]):
                cuts.append(start + len(before) - len(lead))
            else:
                cuts.append(start)
            # A control token that a reply merely spells out is cut in two, and so stays text.
            cuts += [start + at + 1 for at in self.controls_in(text_of(reply))]
            runs += reply
            history.append(Message(Role.ASSISTANT, _PLACEHOLDER))
        if example.finished:
            runs.append(Run(self.end_of_turn, runs[-1].train))
        return Laid(prompt, joined(runs), tuple(cut for cut in cuts if cut))

    def _between_replies(self, history: Sequence[Message], thinks: bool) -> tuple[str, str] | None:
        """What ends the last reply, and what stands between that and the next."""
        emptied = [*history[:-1], Message(history[-1].role, "")]
        try:
            between, bare = (
                self.render(m, thinks=thinks).rpartition(_PLACEHOLDER)[2]
                for m in (history, emptied)
            )
        except (UserError, TypeError):
            return None
        if between == bare:  # Some templates pass over a role that they do not know.
            return None
        # Some end a reply that is answered with another token than one that is the last.
        end = self._first_token(between) or self.end_of_turn
        lead, found, rest = between.partition(end)
        return end, rest if found and not lead.strip() else between

    def _first_token(self, text: str) -> str | None:
        text = text.lstrip()
        return max(filter(text.startswith, self._added), key=len, default=None)

    def _find_end_of_turn(self) -> str:
        """The template's own token for it. A base model's EOS is often another."""
        conversation = [
            {"role": "user", "content": "?"},
            {"role": "assistant", "content": _PLACEHOLDER},
        ]
        try:
            text = self.tokenizer.apply_chat_template(conversation, tokenize=False)
        except jinja2.TemplateError as error:
            name = self.tokenizer.name_or_path
            raise UserError(f"The chat template of {name} cannot show a reply: {error}") from None
        tail: str = text.partition(_PLACEHOLDER)[2].strip()
        if tail:
            return self._first_token(tail) or tail.splitlines()[0]
        if not self.tokenizer.eos_token:
            raise UserError(
                f"The tokenizer {self.tokenizer.name_or_path} has no token that ends a turn. "
                "Give it an `eos_token`, or name another with --tokenizer."
            )
        return str(self.tokenizer.eos_token)


def _share_thought(before: str, turn: Turn, marks: spans.Marks) -> tuple[str, tuple[Run, ...]]:
    """Join a reply to a template that may itself open a thought, so that it is opened once."""
    thinks, tag = turn.thinks(marks), marks.tags[0]
    lead, opening = spans.split_prompt(before, thinking=thinks)
    if not opening:
        return (lead if thinks else lead + marks.direct), turn.opened().runs
    if turn.text.startswith(opening):
        return lead, turn.runs
    first, *rest = turn.runs
    if first.text.lstrip().startswith(tag):
        thought = Run(first.text.lstrip().removeprefix(tag), first.train)
        return lead, (Run(tag, first.train), Run(opening[len(tag) :], False), thought, *rest)
    # A reply without thinking would otherwise teach the model to answer inside its thought.
    return before, turn.runs if thinks else (Run(marks.closing, False), *turn.runs)
