"""Load a process reward model in any of the usual shapes, and score each step with it.

- A token classifier (TRL's PRMs, Qwen2.5-Math-PRM) is read at the separator after each step.
- A language model (Math-Shepherd) is read there too, by the odds of a good and a bad token.
- A sequence classifier is given each prefix of the solution in turn.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
import transformers

from corrigo.storage.errors import UserError
from corrigo.synth.diagnosis.settings import RewardModelSettings


class RewardModel:
    def __init__(self, settings: RewardModelSettings, commit: str | None) -> None:
        self._settings = settings
        options = {"revision": commit, "trust_remote_code": settings.trust_remote_code}
        try:
            config = transformers.AutoConfig.from_pretrained(settings.model, **options)
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(settings.model, **options)
            self._kind = self._kind_of(config)
            self._labels = [self._token(label) for label in settings.labels or ()]
            on_gpu = torch.cuda.is_available()
            model, report = getattr(transformers, self._kind).from_pretrained(
                settings.model,
                dtype="auto" if on_gpu else torch.float32,
                output_loading_info=True,
                **options,
            )
        except (OSError, ValueError, ImportError, RuntimeError) as error:
            cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
            raise UserError(f"diagnose.prm: cannot load `{settings.model}`: {cause}") from None
        if missing := sorted(report["missing_keys"]):
            raise UserError(
                f"diagnose.prm: `{settings.model}` has no weights for {missing[0]}, so its scores "
                "would be random. Name a trained process reward model."
            )
        if settings.chat and not self._tokenizer.chat_template:
            raise UserError(f"diagnose.prm: `{settings.model}` has no chat template. Drop `chat`.")
        self._model = model.to("cuda" if on_gpu else "cpu").eval()
        positions = getattr(config, "max_position_embeddings", None) or float("inf")
        self._context = min(positions, self._tokenizer.model_max_length)

    @torch.inference_mode()
    def score(self, question: str, steps: Sequence[str]) -> list[float]:
        """The chance that each step is right, for as many steps as fit the model's context."""
        pieces = [step.strip() + self._settings.separator for step in steps]
        if self._kind == "AutoModelForSequenceClassification":
            scores = []
            for prefix in accumulate(pieces):
                ids = self._encode(question, prefix)[0]
                if len(ids) > self._context:
                    break
                scores += self._chances(self._logits(ids)[None])
            return scores
        ids, starts, offset = self._encode(question, "".join(pieces))
        ends = [bisect_left(starts, offset + end) - 1 for end in accumulate(map(len, pieces))]
        if not (ends := [end for end in ends if end < self._context]):
            return []
        logits = self._logits(ids[: int(min(len(ids), self._context))])[ends]
        return self._chances(logits[:, self._labels[::-1]] if self._labels else logits)

    def _encode(self, question: str, solution: str) -> tuple[list[int], list[int], int]:
        """The tokens, where each starts, and where the solution starts."""
        text = f"{question}\n{solution}"
        if self._settings.chat:
            # Templates trim messages, which would take the last separator away.
            turns = [{"role": "user", "content": question}, {"role": "assistant", "content": "\0"}]
            text = self._tokenizer.apply_chat_template(turns, tokenize=False)
            before, _, after = text.rpartition("\0")
            text, offset = before + solution + after, len(before)
        else:
            offset = len(question) + 1
        encoded = self._tokenizer(
            text, add_special_tokens=not self._settings.chat, return_offsets_mapping=True
        )
        # An end token that the tokenizer adds has no place in the text, and goes after all of it.
        starts = [
            start if end or not index else len(text)
            for index, (start, end) in enumerate(encoded["offset_mapping"])
        ]
        return encoded["input_ids"], starts, offset

    def _logits(self, ids: list[int]) -> torch.Tensor:
        output = self._model(input_ids=torch.tensor([ids], device=self._model.device))
        logits: torch.Tensor = output[0][0].float()
        return logits

    def _chances(self, logits: torch.Tensor) -> list[float]:
        """One logit is the odds of a right step. Of two or three, the last stands for it."""
        if logits.shape[-1] > 3:
            raise UserError(
                f"diagnose.prm: `{self._settings.model}` gives {logits.shape[-1]} numbers for a "
                "step, and a process reward model gives at most three."
            )
        chances = logits.sigmoid() if logits.shape[-1] == 1 else logits.softmax(-1)
        return [round(chance, 6) for chance in chances[:, -1].tolist()]

    def _kind_of(self, config: Any) -> str:
        architecture = (config.architectures or [""])[0]
        if self._settings.labels:
            return "AutoModelForCausalLM"
        for head in ("ForTokenClassification", "ForSequenceClassification"):
            if architecture.endswith(head):
                return f"AutoModel{head}"
        if "AutoModel" in getattr(config, "auto_map", {}) and self._settings.trust_remote_code:
            return "AutoModel"
        raise UserError(
            f"diagnose.prm: `{self._settings.model}` is a {architecture or 'model'} with no "
            "standard scoring head. If it scores by its next token, set `labels: ['+', '-']`. If "
            "it brings its own code and you trust that, set `trust_remote_code: true`."
        )

    def _token(self, label: str) -> int:
        ids: list[int] = self._tokenizer.encode(label, add_special_tokens=False)
        if len(ids) != 1:
            raise UserError(
                f"diagnose.prm.labels: `{label}` is {len(ids)} tokens for this model. Give one."
            )
        return ids[0]
