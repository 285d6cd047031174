"""TRL's GRPO, with each problem's rung chosen at the moment of generation.

TRL has no hook for this, and its loader reads ahead, so the dataset holds only problem ids. The
methods that are overridden are private to TRL, which is why its minor version is pinned.
"""

import asyncio
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

import torch
from accelerate.utils import gather_object
from datasets import Dataset
from trl import GRPOTrainer

from corrigo.storage.journal import Journal
from corrigo.storage.stores.store import open_store
from corrigo.synth.tasks.task import chat
from corrigo.synth.tasks.trace import Episode
from corrigo.synth.verifier import Verifier
from corrigo.train import credit
from corrigo.train.curriculum import Curriculum, Ladder, Rung
from corrigo.train.fitting.job import Job
from corrigo.train.masks import Masker
from corrigo.train.rewards import problem_of, reward

_T = TypeVar("_T")


class LadderTrainer(GRPOTrainer):  # type: ignore[misc]
    def __init__(
        self, job: Job, ladders: Sequence[Ladder], masker: Masker, *, args: Any, **more: Any
    ) -> None:
        assert job.rl is not None
        self._rl, self._system, self._masker = job.rl, job.task.system, masker
        self.curriculum = Curriculum(ladders, job.rl.promote_at, job.rl.promote_after)
        self._journal = Journal(open_store(job.steps))
        self._verifier = Verifier(job.task, job.verify, self._journal)
        # TRL drops a last step that it cannot fill, which for a few problems is the only one.
        ids = [ladder.problem_id for ladder in ladders]
        per_step = args.generation_batch_size // args.num_generations
        ids = [ids[i % len(ids)] for i in range(math.ceil(len(ids) / per_step) * per_step)]
        dataset = Dataset.from_dict({"problem_id": ids, "prompt": [""] * len(ids)})
        super().__init__(args=args, train_dataset=dataset, reward_funcs=self.correctness, **more)

    def correctness(self, **columns: Any) -> list[float | None]:
        """As in a build, a reply that the length limit cut off has not answered."""
        replies = zip(columns["completions"], columns["completion_ids"], strict=True)
        episodes = [Episode(text, None, ids[-1] not in self.eos_token_ids) for text, ids in replies]
        return asyncio.run(self._judge(columns["rung"], episodes))

    def close(self) -> None:
        self._verifier.close()
        self._journal.close()

    async def _judge(self, rungs: list[Rung], episodes: list[Episode]) -> list[float | None]:
        problems = (problem_of(rung.answer, rung.problem_json) for rung in rungs)
        rulings = await asyncio.gather(*map(self._verifier.rule, problems, episodes))
        return [reward(ruling, self._verifier.kind) for ruling in rulings]

    def _tokenize_prompts(self, prompts: list[str]) -> tuple[list[list[int]], None, dict[str, Any]]:
        return [self._masker.prompt_ids(prompt) for prompt in prompts], None, {}

    def _generate_and_score_completions(self, inputs: list[dict[str, Any]]) -> dict[str, Any]:
        self._asked = []
        for row in inputs:
            rung = self.curriculum.rung(row["problem_id"])
            prompt = self._masker.layout.render(chat(rung.prompt, self._system))
            self._asked.append({**row, "prompt": prompt, "rung": rung})
        batch: dict[str, Any] = super()._generate_and_score_completions(self._asked)
        if self._rl.amplify:
            advantages = [
                a for group in self._groups(self._rewards) for a in credit.amplified(group)
            ]
            batch["advantages"] = batch["advantages"].new_tensor(self._own(advantages))
        if self._rl.pivot_mask:
            self._mask_shared_starts(batch)
        return batch

    def _calculate_rewards(
        self, inputs: list[dict[str, Any]], prompts: Any, completions: Any, ids: list[list[int]]
    ) -> Any:
        # Every rank sees every rank's rollouts, so all make the same promotions.
        gathered = super()._calculate_rewards(inputs, prompts, completions, ids)
        self._rewards = [None if math.isnan(r) else r for r in gathered[:, 0].tolist()]
        self._rollouts = gather_object(ids) if self._rl.pivot_mask else []
        problems = gather_object([row["problem_id"] for row in inputs])
        outcomes = (None if reward is None else reward >= 1 for reward in self._rewards)
        self.curriculum.record(zip(problems, outcomes, strict=True))

        signals = [credit.has_signal(group) for group in self._groups(self._rewards)]
        metrics = {"no_signal": 1 - sum(signals) / len(signals)}
        metrics |= {f"rung/{name}": count for name, count in self.curriculum.counts().items()}
        self._note(metrics)
        return gathered

    def _note(self, metrics: Mapping[str, float]) -> None:
        for name, value in metrics.items():
            self._metrics["train"][name].append(value)

    def _mask_shared_starts(self, batch: dict[str, Any]) -> None:
        """TRL's mask for tool output is one for the loss alone: the tokens are still read."""
        groups = zip(self._groups(self._rollouts), self._groups(self._rewards), strict=True)
        pivots = self._own([pivot for group in groups for pivot in credit.pivots(*group)])
        written = batch["completion_mask"]
        places = torch.arange(written.size(1), device=written.device)
        parted = places >= written.new_tensor(pivots)[:, None]
        batch["tool_mask"] = batch.get("tool_mask", written) * parted
        trained = (written * batch["tool_mask"]).sum()
        batch["num_items_in_batch"] = self.accelerator.gather(trained).sum().clamp(min=1)

    def _groups(self, values: list[_T]) -> Iterator[list[_T]]:
        size = self.num_generations
        return (values[start : start + size] for start in range(0, len(values), size))

    def _own(self, values: list[_T]) -> list[_T]:
        share = len(values) // self.accelerator.num_processes
        return values[self.accelerator.process_index * share :][:share]
