"""What a processor does fast: its number type, and weights laid out for its matrix product."""

from functools import partial
from typing import Any

import torch
from torch import Tensor


def fast_dtype(device: torch.device) -> torch.dtype:
    """Without instructions for it, bfloat16 is emulated and slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    return torch.bfloat16 if _cpu_has_bfloat16() else torch.float32


def speed_up(network: Any) -> None:
    """Lay out linear layers' weights once for oneDNN, which otherwise does so in every call."""
    if network.device.type != "cpu" or network.dtype != torch.bfloat16 or not _cpu_has_bfloat16():
        return
    for module in network.modules():
        if type(module) is torch.nn.Linear and module.weight.dtype == torch.bfloat16:
            packed = torch.ops.mkldnn._reorder_linear_weight(module.weight, 64)
            module.forward = partial(_packed_linear, packed, module.bias)  # type: ignore[method-assign]


def _packed_linear(weight: Tensor, bias: Tensor | None, inputs: Tensor) -> Tensor:
    output: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return output


def _cpu_has_bfloat16() -> bool:
    return bool(torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported())  # type: ignore[no-untyped-call]
