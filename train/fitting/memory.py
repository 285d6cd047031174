"""The least memory that a model needs on each device. What does not fit in this cannot run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import torch
from transformers import AutoModelForCausalLM

from corrigo.train.fitting.job import Job

_FLOAT, _HALF = 4, 2
# Of a layer, in hidden sizes a token at half precision (Korthikanti et al., 2022).
_ACTIVATIONS = 17


@dataclass(frozen=True, kw_only=True)
class Shape:
    parameters: int
    layers: int
    hidden: int
    cached: int
    """The keys' and values' numbers for one token, in the layers that keep every token's."""

    @classmethod
    def of(cls, config: Any) -> Self:
        """From the configuration alone: no weights are fetched or made."""
        with torch.device("meta"):
            parameters = AutoModelForCausalLM.from_config(config).num_parameters()
        text = config.get_text_config()
        layers, heads = text.num_hidden_layers, text.num_attention_heads
        kinds = getattr(text, "layer_types", None) or ["full_attention"] * layers
        width = getattr(text, "head_dim", None) or text.hidden_size // heads
        width *= getattr(text, "num_key_value_heads", None) or heads
        cached = 2 * width * kinds.count("full_attention")
        return cls(parameters=parameters, layers=layers, hidden=text.hidden_size, cached=cached)

    def to_serve(self, context: int) -> int:
        """vLLM does not start without room for the weights and for one whole context."""
        return _HALF * (self.parameters + self.cached * context)

    def to_train(self, job: Job, fields: Mapping[str, Any], tokens: int, shards: int) -> int:
        """`fields` are TRL's, and `tokens` those of the longest row."""
        if job.lora:
            each = _HALF if fields["bf16"] else _FLOAT
        else:
            # Weights, gradients, Adam's two moments, and any reference model.
            copies = 4 if fields["optim"] in ("adamw_torch", "adamw_torch_fused") else 2
            each = _FLOAT * (copies + (job.stage == "dpo" or bool(fields.get("beta"))))
        recomputed = fields.get("gradient_checkpointing") or fields.get("activation_checkpointing")
        kept = self.layers + _ACTIVATIONS if recomputed else self.layers * _ACTIVATIONS
        rows = fields["per_device_train_batch_size"] * (2 if job.stage == "dpo" else 1)
        return int(self.parameters * each / shards + rows * tokens * self.hidden * kept * _HALF)
