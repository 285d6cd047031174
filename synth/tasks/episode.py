"""The episode loop. As in CIR and ReTool: stop at a call, run it, append the output, go on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from corrigo.storage import spans
from corrigo.storage.errors import UserError
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Role, Segment
from corrigo.synth.engines.protocol import Completion, Finish, Message, Request
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.trace import (
    Episode,
    Exchange,
    as_turns,
    cut,
    exchanges_of,
    inline_reply,
    reply,
    resume_point,
)
from corrigo.synth.tools.calls import (
    FENCE,
    OPENING_FENCE,
    Call,
    calls_in,
    fenced_calls,
    native_calls,
)
from corrigo.synth.tools.toolbox import declarations, used_in

NO_CALLS_LEFT = "This was not run, since no calls are left. Give the final answer."

# It also matches the start of a block that names no language, and then the model just goes on.
_STOP = f"{FENCE}\n"
_OPEN_BLOCK = re.compile(rf"{OPENING_FENCE}(?:(?!```).)*\Z", re.DOTALL)
_END_OF_SEARCH = "</search>"
_OPEN_SEARCH = re.compile(r"<search>(?:(?!</?search>).)*\Z", re.DOTALL)
_STOPS = {"code": (_STOP,), "tags": (_END_OF_SEARCH,), "native": ()}

Sampled = tuple[Request, Completion]


@dataclass(frozen=True)
class LiveEpisode(Episode):
    sampled: tuple[Sampled, ...] = ()
    """Each request to the policy with its completion, in order, for RL to train on. The trace may
    lack the end of a completion: what follows a call is dropped."""


async def run_episode(
    kit: Kit, problem: Problem, request: Request, turns: Sequence[Segment] | None = None
) -> LiveEpisode:
    """A whole response, from the request's prefix on. `turns` are those that it was cut from."""
    assert kit.policy is not None
    if kit.task.tools is None:
        done = await kit.policy.complete(request)
        text, cut_off = request.prefix + done.text, done.finish is Finish.LENGTH
        tokens = done.prompt_tokens, done.completion_tokens
        return LiveEpisode(text, None, cut_off, *tokens, sampled=((request, done),))
    history, opening = exchanges_of(cut(turns or (), len(request.prefix))), ""
    if not turns:
        opening = request.prefix.rstrip(" ")
    elif not kit.kind.by_turn:  # Its steps need not end where a turn does.
        history, opening = resume_point(exchanges_of(turns), len(request.prefix))
    rollout = Rollout(kit, request, problem)
    return rollout.episode(await rollout.finish(history, opening))


class Rollout:
    """One run of the policy with its tools. All that it generates counts against one limit."""

    def __init__(self, kit: Kit, request: Request, problem: Problem) -> None:
        assert kit.policy is not None and kit.task.tools is not None
        self._policy, self._settings = kit.policy, kit.task.tools
        self._toolbox = kit.toolbox(problem)
        self._style = self._settings.style
        if self._style == "tags" and "search" not in self._toolbox.tools:
            raise UserError(
                "task.tools.style: `tags` calls only a tool named `search`, and this task has "
                "none. Use `native`."
            )
        self._request = replace(
            request,
            sampling=replace(request.sampling, stop=_STOPS[self._style]),
            tools=declarations(list(self._toolbox.tools.values()), self._settings),
        )
        self.truncated = False
        self.sampled: list[Sampled] = []

    @property
    def generated_tokens(self) -> int:
        return sum(max(done.completion_tokens, bool(done.stopped_at)) for _, done in self.sampled)

    def episode(self, trace: Sequence[Exchange]) -> LiveEpisode:
        """A finished trace as a kind judges it."""
        turns = as_turns(trace)
        return LiveEpisode(
            "".join(turn.text for turn in turns),
            turns if trace[1:] else None,
            self.truncated,
            self.sampled[0][1].prompt_tokens if self.sampled else 0,
            self.generated_tokens,
            sampled=tuple(self.sampled),
        )

    async def finish(self, history: Sequence[Exchange] = (), opening: str = "") -> list[Exchange]:
        """The whole trace, going on from `history` and the start of a turn."""
        trace = [*history, await self.step(history, opening)]
        while trace[-1].replies:
            trace.append(await self.step(trace))
        return trace

    async def step(self, history: Sequence[Exchange], opening: str = "") -> Exchange:
        """The model's next words, with the outputs of their calls if they end in any."""
        said, is_call = await self.speak(history, opening)
        if is_call and history and NO_CALLS_LEFT in history[-1].output:
            self.truncated = True
        return await self.run(history, said) if is_call and not self.truncated else Exchange(said)

    async def run(self, history: Sequence[Exchange], said: str) -> Exchange:
        """Run the calls in `said`, in the state that `history` leaves."""
        used, replies = used_in(history), []
        native = bool(native_calls(said))
        for call in calls_in(said):
            spent = len(used) >= self._settings.max_calls
            output = NO_CALLS_LEFT if spent else await self._toolbox.run(call, used)
            replies.append(reply(f"{output}\n", Role.TOOL) if native else _inline(call, output))
            used.append((call, replies[-1].text))
        return Exchange(said, tuple(replies))

    async def speak(self, history: Sequence[Exchange], said: str = "") -> tuple[str, bool]:
        """What the model writes up to the end of a call or of its turn, and which it was."""
        messages, prefix = _conversation(history)
        while (room := self._request.sampling.max_tokens - self.generated_tokens) > 0:
            request = replace(
                self._request,
                messages=(*self._request.messages, *messages),
                prefix=prefix + said,
                sampling=replace(self._request.sampling, max_tokens=room),
            )
            completion = await self._policy.complete(request)
            self.sampled.append((request, completion))
            said += completion.text
            if stopped := completion.finish is Finish.STOP and self._stopped(said, completion):
                said = self._closed(said, sure=completion.stopped_at is not None)
            if call := self._up_to_call(said):
                return call, True
            if completion.finish is Finish.LENGTH:
                break
            if not stopped or not (completion.text or completion.stopped_at):
                return said, False
        self.truncated = True
        return said, False

    def _stopped(self, said: str, completion: Completion) -> bool:
        """Not every server tells a stop string from the end of the turn. An open call does."""
        is_open = {"code": said.count(FENCE) % 2, "tags": _OPEN_SEARCH.search(said)}
        return self._style in is_open and bool(completion.stopped_at or is_open[self._style])

    def _closed(self, said: str, *, sure: bool) -> str:
        # A server that parses thinking closes a thought in which generation stopped.
        if (_OPEN_SEARCH if self._style == "tags" else _OPEN_BLOCK).search(said):
            said = said.removesuffix(spans.USUAL.tags[1])
        if self._style == "tags":
            return said + _END_OF_SEARCH
        return said + ("" if sure or said.rstrip(" ").endswith("\n") else "\n") + _STOP

    def _up_to_call(self, said: str) -> str | None:
        """What follows a call was written without its output, and so is dropped."""
        inline, natives = fenced_calls(said) if self._style == "code" else [], native_calls(said)
        if self._style == "tags":
            inline = [call for call in calls_in(said) if call.text.endswith(_END_OF_SEARCH)]
        if inline and not (natives and natives[0].start < inline[0].start):
            return f"{said[: inline[0].end]}\n"
        if not natives:
            return None
        apart = (one for one, other in pairwise(natives) if said[one.end : other.start].strip())
        return said[: next(apart, natives[-1]).end]


def _inline(call: Call, output: str) -> Segment:
    if not call.text.endswith(_END_OF_SEARCH):
        return inline_reply(output)
    # A passage must not end its own block.
    shown = output.replace("</information>", "</ information>")
    return reply(f"<information>{shown}</information>\n", Role.ASSISTANT)


def _conversation(history: Sequence[Exchange]) -> tuple[list[Message], str]:
    """The finished turns, and the start of the one that the model is in."""
    messages, prefix = [], ""
    for segment in (segment for exchange in history for segment in exchange.segments()):
        if segment.role is Role.ASSISTANT:
            prefix += segment.text
            continue
        if prefix:
            messages.append(Message(Role.ASSISTANT, prefix))
        messages.append(Message(segment.role, segment.text))
        prefix = ""
    return messages, prefix
