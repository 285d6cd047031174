"""Linear layers in 8-bit integers, for x86 CPUs that have no instructions for bfloat16."""

from functools import cache, partial
from math import gcd
from typing import Any

import torch
from scipy.linalg import hadamard
from torch import Tensor

from corrigo.synth.engines.local.kernels import has_onednn

# AVX2 adds two products in 16 bits, which 255 * 63 * 2 just fits.
_WEIGHT_PEAK, _INPUT_PEAK, _INPUT_ZERO = 63, 127, 128
_BLOCK = 64
# No bias, output scale or offset, and nothing fused after the product.
_PLAIN_FLOATS = (None, 1.0, 0, torch.float32, "none", (), "")


def runs_on(device: torch.device) -> bool:
    return device.type == "cpu" and has_onednn(torch.float32)


def quantize(network: Any) -> None:
    """Round the weights, and each token's input as it comes. Each has a scale of its own."""
    for layer in network.modules():
        if type(layer) is torch.nn.Linear:
            layer.forward = partial(_first_call, layer)  # type: ignore[method-assign]


def _first_call(layer: Any, inputs: Tensor) -> Tensor:
    """Only a layer that is called gives up its floats: a model may read another's directly."""
    weights, scales = _scaled(layer.weight, _WEIGHT_PEAK)
    packed = torch.ops.onednn.qlinear_prepack(weights.round_().to(torch.int8), None)
    zeros = torch.zeros(layer.out_features, dtype=torch.long)
    layer.forward = partial(_linear, packed, scales.view(-1), zeros, layer.bias)
    layer.weight = torch.nn.Parameter(layer.weight.new_empty(0), requires_grad=False)
    return _linear(packed, scales.view(-1), zeros, layer.bias, inputs)


def _linear(
    packed: Tensor, scales: Tensor, zeros: Tensor, bias: Tensor | None, inputs: Tensor
) -> Tensor:
    rows, row_scales = _scaled(inputs.reshape(-1, inputs.size(-1)), _INPUT_PEAK)
    integers = rows.add_(_INPUT_ZERO + 0.5).to(torch.uint8)
    output: Tensor = torch.ops.onednn.qlinear_pointwise(
        integers, 1.0, _INPUT_ZERO, packed, scales, zeros, *_PLAIN_FLOATS
    ).mul_(row_scales)
    return (output if bias is None else output.add_(bias)).view(*inputs.shape[:-1], len(scales))


def _scaled(rows: Tensor, peak: int) -> tuple[Tensor, Tensor]:
    """Rows rotated and brought within ±peak, and their scales.

    A few channels of a transformer are hundreds of times the others, which would round to zero. A
    rotation spreads them out, and cancels when weights and inputs both take it (QuaRot).
    """
    rotation = _rotation(gcd(rows.size(1), _BLOCK))
    rotated = (rows.reshape(-1, len(rotation)) @ rotation).view(rows.shape)
    scales = rotated.abs().amax(dim=1, keepdim=True).div_(peak).clamp_(min=1e-30)
    return rotated.div_(scales), scales


@cache
def _rotation(size: int) -> Tensor:
    return torch.tensor(hadamard(size) / size**0.5, dtype=torch.float32)
