"""What a processor does fast: its number type, and weights laid out for its matrix product."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from corrigo.synth.engines.local.machine import free_memory

# Outside this range, PyTorch's usual product is the faster one.
_FLOAT32_ROWS = range(2, 320)


def fast_dtype(device: torch.device) -> torch.dtype:
    """Without instructions for it, bfloat16 is emulated and slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    return torch.bfloat16 if _cpu_has_bfloat16() else torch.float32


def speed_up(network: Any) -> None:
    """Lay out linear layers' weights once for oneDNN, which otherwise does so in every call."""
    if network.device.type != "cpu" or not has_onednn(network.dtype):
        return
    layers = [
        module
        for module in network.modules()
        if type(module) is torch.nn.Linear and module.weight.dtype == network.dtype
    ]
    # The second copy of the weights must leave room for the attention cache.
    if 2 * sum(layer.weight.nbytes for layer in layers) > free_memory(network.device):
        return
    for layer in layers:
        packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight, 64)
        layer.forward = partial(_packed_linear, layer.weight, packed, layer.bias)  # type: ignore[method-assign]


def _packed_linear(weight: Tensor, packed: Tensor, bias: Tensor | None, inputs: Tensor) -> Tensor:
    rows = inputs.numel() // inputs.size(-1)
    if weight.dtype == torch.float32 and rows not in _FLOAT32_ROWS:
        return torch.nn.functional.linear(inputs, weight, bias)
    output: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, packed, bias, "none", [], "")
    return output


def has_onednn(dtype: torch.dtype) -> bool:
    if dtype == torch.float32 and torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
        return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return dtype == torch.bfloat16 and _cpu_has_bfloat16()


def _cpu_has_bfloat16() -> bool:
    return bool(torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported())  # type: ignore[no-untyped-call]
