"""Episodes for verl, whose server samples the tokens. It runs from a `verl-rl` export."""

import sys
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

from corrigo.storage.journal import Journal
from corrigo.storage.stores.store import open_store
from corrigo.synth.engines.local.vocabulary import Vocabulary
from corrigo.synth.engines.protocol import Sampling
from corrigo.synth.tasks.task import Task, VerifySettings
from corrigo.synth.tasks.trace import Episode
from corrigo.synth.verifier import Verifier
from corrigo.train.chat_layout import ChatLayout
from corrigo.train.fitting.episodes import kit_for, play, read_history
from corrigo.train.fitting.transcript import Draw, Token, Transcript
from corrigo.train.masks import Masker
from corrigo.train.rewards import problem_of, reward


class VerlEpisodes:
    """`length` is verl's `response_length`, which counts tool output too."""

    def __init__(
        self, task: Mapping[str, Any], verify: Mapping[str, Any], tokenizer: Any, length: int
    ) -> None:
        self._folder, self._length = tempfile.TemporaryDirectory(), length
        journal = Journal(open_store(self._folder.name))
        verifier = Verifier(Task.model_validate(task), VerifySettings(**verify), journal)
        verifier.kind.check()
        self._kit = kit_for(verifier, Sampling(max_tokens=length), journal)
        self._masker = Masker(ChatLayout(tokenizer, thinking=self._kit.task.thinking))
        self._vocabulary = Vocabulary(tokenizer, set())

    async def run(
        self,
        generate: Callable[..., Awaitable[Any]],
        sampling: Mapping[str, Any],
        row: Mapping[str, Any],
    ) -> dict[str, Any]:
        """The fields of an `AgentLoopOutput`."""
        replies: list[Any] = []

        async def draw(asked: Draw) -> list[Token]:
            # verl would cut off whatever is written beyond its length.
            if (room := self._length - len(asked.tokens) + len(transcript.prompt)) <= 0:
                return []
            limits = {"max_tokens": room, "stop": list(asked.request.sampling.stop)}
            reply = await generate(prompt_ids=asked.tokens, sampling_params={**sampling, **limits})
            replies.append(reply)
            logprobs = reply.log_probs or [0.0] * len(reply.token_ids)
            return [Token(i, logprob=p) for i, p in zip(reply.token_ids, logprobs, strict=True)]

        transcript = Transcript(draw, self._masker, self._vocabulary, sys.maxsize)
        kit, extra = replace(self._kit, policy=transcript), row["extra_info"]
        assert kit.task.tools is not None
        given = next(iter(extra["tools_kwargs"].values()))["create_kwargs"]
        problem = problem_of(given["ground_truth"], given["problem_json"])
        prompt = next(turn["content"] for turn in row["raw_prompt"] if turn["role"] == "user")
        request, history = kit.request(prompt, purpose="rl"), read_history(extra["history"])
        episode = await play(kit, problem, request, history, kit.task.tools.max_calls)
        earned = None
        if isinstance(episode, Episode):
            asked = problem_of(row["reward_model"]["ground_truth"], extra["problem_json"])
            earned = reward(await kit.verifier.rule(asked, episode), kit.kind)
        tokens = transcript.tokens
        return {
            "prompt_ids": transcript.prompt,
            "response_ids": [token.id for token in tokens],
            "response_mask": [int(token.sampled) for token in tokens],
            "response_logprobs": [t.logprob for t in tokens] if replies[0].log_probs else None,
            # verl cannot leave a sample unscored.
            "reward_score": earned or 0.0,
            "num_turns": 2 * len(replies),
            "extra_fields": dict(replies[0].extra_fields),
        }
