"""GRPO on whole episodes with tools, as in CIR, through TRL's `rollout_func`."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from accelerate.utils import gather_object

from corrigo.storage.errors import UserError
from corrigo.synth.engines.local.weights import as_model
from corrigo.synth.engines.protocol import RequestFailed, Sampling
from corrigo.synth.tasks.trace import Episode, Exchange
from corrigo.train.curriculum import Ladder
from corrigo.train.fitting.episodes import kit_for, play, read_history
from corrigo.train.fitting.grpo import LadderTrainer
from corrigo.train.fitting.job import Job
from corrigo.train.fitting.samplers import Rounds, Sampler, local_sampler, vllm_sampler
from corrigo.train.fitting.transcript import Transcript
from corrigo.train.masks import Masker
from corrigo.train.metrics import ToolUse, tool_rates
from corrigo.train.rewards import problem_of


class ToolTrainer(LadderTrainer):
    def __init__(
        self, job: Job, ladders: Sequence[Ladder], masker: Masker, *, model: Any, **more: Any
    ) -> None:
        assert job.task.tools is not None
        self._ladders = {ladder.problem_id: ladder for ladder in ladders}
        self._most_calls = job.task.tools.max_calls
        # Before TRL wraps the network. PEFT puts its adapters into this very one.
        attention = model.config._attn_implementation
        self._local = as_model(model, masker.layout.tokenizer, job.model)
        model.set_attn_implementation(attention)
        super().__init__(job, ladders, masker, model=model, rollout_func=self._roll_out, **more)
        if not self.use_vllm and (self._dist.is_fsdp or self._dist.is_zero3):
            raise ValueError("with tools, a model that is sharded can only be sampled by vLLM.")
        sampling = Sampling(
            temperature=self.temperature,
            top_p=self.top_p,
            max_tokens=self.max_completion_length,
            seed=self.args.seed,
        )
        self._kit = kit_for(self._verifier, sampling, self._journal)

    def correctness(self, **columns: Any) -> list[float | None]:
        """An episode that was lost to a tool's outage goes unscored."""
        keys, episodes = columns["problem_id"], columns["episode"]
        whole = [i for i, episode in enumerate(episodes) if isinstance(episode, Episode)]
        judging = self._judge([columns["rung"][i] for i in whole], [episodes[i] for i in whole])
        rewards = dict(zip(whole, asyncio.run(judging), strict=True))
        uses = [
            ToolUse.of(episodes[i].exchanges, (earned or 0) >= 1, len(self._history(keys[i])))
            for i, earned in rewards.items()
        ]
        if not (uses := gather_object(uses)):
            raise UserError(f"All episodes of a step were lost. The first: {episodes[0]}")
        self._note(tool_rates(uses) | {"call_cap": self._cap()})
        return [rewards.get(i) for i in range(len(episodes))]

    def _roll_out(self, _prompts: list[str], _trainer: Any) -> dict[str, Any]:
        """TRL's prompts come repeated already: one for each row of `_asked`."""
        if self.use_vllm:
            sampling = vllm_sampler(self.vllm_generation)
        else:
            sampling = local_sampler(self._local, len(self._asked))
        with sampling as sample, self.accelerator.autocast():
            transcripts, episodes = asyncio.run(self._play(sample))
        written = [transcript.tokens for transcript in transcripts]
        return {
            "prompt_ids": [transcript.prompt for transcript in transcripts],
            "completion_ids": [[token.id for token in tokens] for tokens in written],
            "env_mask": [[int(token.sampled) for token in tokens] for tokens in written],
            "logprobs": [[t.logprob for t in each] for each in written] if self.use_vllm else None,
            "episode": episodes,
        }

    async def _play(
        self, sample: Sampler
    ) -> tuple[list[Transcript], list[Episode | RequestFailed]]:
        rounds, transcripts, episodes = Rounds(sample), [], []
        context = self.args.vllm_max_model_length if self.use_vllm else None
        # The seeds of a step are the same after a resume.
        step = f"rl {self.state.global_step} {self._step % self.args.gradient_accumulation_steps}"
        first = self.accelerator.process_index * len(self._asked)
        for index, row in enumerate(self._asked, first):
            transcript = Transcript(
                rounds.draw, self._masker, self._local.vocabulary, context or self._local.context
            )
            kit, key = replace(self._kit, policy=transcript), row["problem_id"]
            # On an easier rung too, the tools are those of the problem itself.
            whole = self._ladders[key].rungs[-1]
            problem = problem_of(whole.answer, whole.problem_json)
            request = kit.request(row["rung"].prompt, purpose=step, sample=index)
            transcripts.append(transcript)
            episodes.append(play(kit, problem, request, self._history(key), self._cap()))
        return transcripts, await rounds.run(episodes)

    def _history(self, key: str) -> list[Exchange]:
        return read_history(self._ladders[key].history)

    def _cap(self) -> int:
        progress = self.state.global_step / max(self.state.max_steps, 1)
        return self._rl.call_cap(self._most_calls, progress)
