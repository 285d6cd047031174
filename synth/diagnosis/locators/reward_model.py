"""Load a process reward model, and score each step with it.

- A token classifier (TRL's PRMs) is read at the separator after each step.
- A language model (Math-Shepherd) is read there too, by the odds of a good and a bad token.
- A sequence classifier is given each prefix of the solution in turn.
- Qwen2.5-Math-PRM and Skywork's PRM have heads that transformers lacks. Those are built here from
  the checkpoint's weights, so none of its code is run.
"""

import re
from collections.abc import Collection, Sequence
from typing import Any

import torch
import transformers
from safetensors import safe_open
from torch import Tensor
from torch.nn.functional import linear

from corrigo.storage.errors import UserError
from corrigo.synth.diagnosis.locators import step_formats
from corrigo.synth.diagnosis.locators.step_formats import Encoded
from corrigo.synth.diagnosis.settings import RewardModelSettings
from corrigo.synth.engines.local.checkpoint import Checkpoint, find_checkpoint

# Each head's linear layers, with a ReLU between them.
_HEADS = {"qwen": ("score.0", "score.2"), "skywork": ("v_head.summary",)}
_SHEPHERD = re.compile(r"math.?shepherd[^/]*/?$", re.IGNORECASE)
# A model that was made from a language model may still carry that one's head.
_LEFT_OVER = "lm_head."


class RewardModel:
    def __init__(self, settings: RewardModelSettings, commit: str | None) -> None:
        self._settings = settings
        on_gpu = torch.cuda.is_available()
        device = "cuda" if on_gpu else "cpu"
        checkpoint = find_checkpoint(settings.model, commit)
        try:
            self._family, self._head = _own_head(checkpoint, device)
            remote = settings.trust_remote_code and not self._family
            options = {"revision": commit, "trust_remote_code": remote}
            config = transformers.AutoConfig.from_pretrained(settings.model, **options)
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(settings.model, **options)
            if not self._family and _is_shepherd(settings, config):
                self._family = "shepherd"
            self._kind, self._labels = self._kind_of(config), self._label_tokens()
            model, report = getattr(transformers, self._kind).from_pretrained(
                settings.model,
                dtype="auto" if on_gpu else torch.float32,
                output_loading_info=True,
                **options,
            )
        except (OSError, ValueError, ImportError, RuntimeError) as error:
            cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
            raise UserError(f"diagnose.prm: cannot load `{settings.model}`: {cause}") from None
        self._check_weights(report["missing_keys"], report["unexpected_keys"])
        if (settings.chat or self._family == "qwen") and not self._tokenizer.chat_template:
            raise self._refusal("has no chat template." + " Drop `chat`." * settings.chat)
        self._model = model.to(device).eval()
        positions = getattr(config, "max_position_embeddings", None) or 2**31
        self._context = int(min(positions, self._tokenizer.model_max_length))

    @torch.inference_mode()
    def score(self, question: str, steps: Sequence[str]) -> list[float]:
        """The chance that each step is right, for as many steps as fit the model's context."""
        if self._kind == "AutoModelForSequenceClassification":
            scores = []
            for count in range(1, len(steps) + 1):
                ids, _ = self._encode(question, steps[:count])
                if len(ids) > self._context:
                    break
                scores += self._chances(self._outputs(ids)[None].float())
            return scores
        ids, ends = self._encode(question, steps)
        if not (ends := [end for end in ends if end < self._context]):
            return []
        outputs = self._outputs(ids[: self._context])[ends].float()
        for index, layer in enumerate(_HEADS.get(self._family, ())):
            weights = self._head[f"{layer}.weight"], self._head.get(f"{layer}.bias")
            outputs = linear(outputs.relu() if index else outputs, *weights)
        return self._chances(outputs[:, self._labels[::-1]] if self._labels else outputs)

    def _encode(self, question: str, steps: Sequence[str]) -> Encoded:
        tokenizer, settings = self._tokenizer, self._settings
        if self._family == "qwen":
            return step_formats.qwen(tokenizer, question, steps)
        if self._family == "skywork":
            return step_formats.skywork(tokenizer, question, steps, settings.separator)
        if self._family == "shepherd":
            return step_formats.shepherd(tokenizer, question, steps)
        return step_formats.separated(tokenizer, question, steps, settings.separator, settings.chat)

    def _outputs(self, ids: list[int]) -> Tensor:
        output = self._model(input_ids=torch.tensor([ids], device=self._model.device))
        outputs: Tensor = output[0][0]
        return outputs

    def _chances(self, logits: Tensor) -> list[float]:
        """One logit is the odds of a right step. Of two or three, the last stands for it."""
        if logits.shape[-1] > 3:
            raise self._refusal(
                f"gives {logits.shape[-1]} numbers for a step, and a process reward model gives "
                "at most three."
            )
        chances = logits.sigmoid() if logits.shape[-1] == 1 else logits.softmax(-1)
        return [round(chance, 6) for chance in chances[:, -1].tolist()]

    def _kind_of(self, config: Any) -> str:
        architecture = (config.architectures or [""])[0]
        if self._family in _HEADS:
            return "AutoModel"
        if self._settings.labels or self._family:
            return "AutoModelForCausalLM"
        for head in ("ForTokenClassification", "ForSequenceClassification"):
            if architecture.endswith(head):
                return f"AutoModel{head}"
        if "AutoModel" in getattr(config, "auto_map", {}) and self._settings.trust_remote_code:
            return "AutoModel"
        raise self._refusal(
            f"is a {architecture or 'model'} with no scoring head that Corrigo knows. If it scores "
            "by its next token, set `labels: ['+', '-']`. If it brings its own code and you trust "
            "that, set `trust_remote_code: true`."
        )

    def _label_tokens(self) -> list[int]:
        """The good token and the bad one, for a model that scores by its next token."""
        if self._family in _HEADS:
            return []
        tokens = []
        for label in self._settings.labels or (("+", "-") if self._family else ()):
            ids: list[int] = self._tokenizer.encode(label, add_special_tokens=False)
            if len(ids) != 1:
                raise UserError(
                    f"diagnose.prm.labels: `{label}` is {len(ids)} tokens for this model. Give one."
                )
            tokens += ids
        return tokens

    def _check_weights(self, missing: Collection[str], unused: Collection[str]) -> None:
        if missing:
            raise self._refusal(
                f"has no weights for {min(missing)}, so its scores would be random. Name a "
                "trained process reward model."
            )
        if dropped := [n for n in unused if n not in self._head and not n.startswith(_LEFT_OVER)]:
            raise self._refusal(
                f"has weights, such as {min(dropped)}, that would be dropped if it were read as "
                f"{self._kind}. Its scores would not be those that it was trained to give."
            )

    def _refusal(self, why: str) -> UserError:
        return UserError(f"diagnose.prm: `{self._settings.model}` {why}")


def _own_head(checkpoint: Checkpoint, device: str) -> tuple[str, dict[str, Tensor]]:
    """The published family that a checkpoint's weights belong to, if any, and its head."""
    starts = tuple(f"{layer}." for layers in _HEADS.values() for layer in layers)
    found: dict[str, Tensor] = {}
    for path in checkpoint.weights():
        if path.suffix == ".safetensors":
            with safe_open(path, "pt") as file:
                names = [name for name in file.keys() if name.startswith(starts)]  # noqa: SIM118
                found |= {name: file.get_tensor(name) for name in names}
        else:
            weights = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
            found |= {name: tensor for name, tensor in weights.items() if name.startswith(starts)}
    # Qwen's outcome reward model has the same layers with one output, and judges no steps.
    is_prm = len(found.get("score.2.weight", ())) != 1
    for family, layers in _HEADS.items():
        if is_prm and all(f"{layer}.weight" in found for layer in layers):
            own = (name for name in found if name.rpartition(".")[0] in layers)
            return family, {name: found[name].to(device, torch.float32) for name in own}
    return "", {}


def _is_shepherd(settings: RewardModelSettings, config: Any) -> bool:
    """It is a plain language model, so only its name or its step tag shows what it is."""
    named = _SHEPHERD.search(settings.model) or step_formats.SHEPHERD_TAG in settings.separator
    return bool(named) and (config.architectures or [""])[0].endswith("ForCausalLM")
