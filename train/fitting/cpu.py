"""Training on a CPU, where the code that TRL and PEFT wrote for GPUs is slow."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import peft.helpers
import torch
from torch import Tensor
from trl.kernels import ChunkedLogProbFunction

# Half a gigabyte in float32. Beyond it, memory matters more than time.
_MOST_LOGITS = 1 << 27


@contextmanager
def suited_to_cpu(trainer: Any) -> Iterator[None]:
    if not trainer.args.use_cpu:
        yield
        return
    with (
        patch("trl.trainer.utils._ChunkedLogProbFunction", WholeLogits),
        # That module asks this only to decide whether to skip the tokens that get no loss.
        patch("trl.trainer.utils._use_triton", return_value=True),
    ):
        if not trainer.args.bf16:
            yield
            return
        # Autocast would only turn the adapters' inputs back into bfloat16.
        with peft.helpers.disable_input_dtype_casting(trainer.model):
            yield


class WholeLogits:
    """TRL's log-probabilities from one product, where TRL makes dozens of passes over each tile."""

    @staticmethod
    def apply(*given: Any) -> Any:
        hidden, weight, bias, targets, temperature, _, cap, scale, outputs, support, scored = given
        unusual = cap or support is not None or scored is not None or "log_sum_sq_probs" in outputs
        if unusual or len(hidden) * len(weight) > _MOST_LOGITS:
            return ChunkedLogProbFunction.apply(*given)
        logits = torch.nn.functional.linear(hidden, weight, bias).float().mul_(scale / temperature)
        logprobs = logits.log_softmax(dim=1)
        chosen = -torch.nn.functional.nll_loss(logprobs, targets, reduction="none")
        entropy: Tensor | None = None
        if "entropy" in outputs:
            entropy = -(logprobs.exp() * logprobs).sum(dim=1)
        with torch.no_grad():
            mean = logits.mean(dim=1) if "mean_logits" in outputs else None
            is_top = chosen >= logprobs.amax(dim=1) if "is_top1" in outputs else None
        return chosen, entropy, None, mean, is_top, None
