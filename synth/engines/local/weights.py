"""Load a model once for the process, in the form that this processor runs fastest."""

import logging
import warnings
from dataclasses import dataclass
from typing import Any

import torch
from transformers import AutoModelForCausalLM, GenerationConfig

from corrigo.storage.errors import UserError
from corrigo.synth.engines.chat_template import load_tokenizer
from corrigo.synth.engines.local import integers
from corrigo.synth.engines.local.attention import IMPLEMENTATION, PagedCache, Span, forward
from corrigo.synth.engines.local.checkpoint import Checkpoint
from corrigo.synth.engines.local.kernels import fast_dtype, speed_up
from corrigo.synth.engines.local.machine import CORES
from corrigo.synth.engines.local.vocabulary import Vocabulary

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Model:
    network: Any
    vocabulary: Vocabulary
    context: int
    windows: list[int | None]
    """By layer, how many tokens it sees, where that is not all of them."""
    page_bytes: int | None
    """The size of a page of its cache. None if it has to run through `generate`."""


# A policy and a teacher. Each round of a loop brings a new checkpoint, which replaces the oldest.
_MOST_LOADED = 2
_loaded: dict[tuple[str, torch.device, torch.dtype], Model] = {}


def load_model(checkpoint: Checkpoint, device_name: str, dtype_name: str) -> Model:
    device = _device(device_name)
    dtype = fast_dtype(device) if dtype_name == "auto" else getattr(torch, dtype_name)
    if dtype == torch.int8 and not integers.runs_on(device):
        raise UserError("`dtype: int8` needs `device: cpu`, on an x86 processor with AVX2.")
    key = (checkpoint.fingerprint(), device, dtype)
    model = _loaded.pop(key, None)
    if model is None:
        while len(_loaded) >= _MOST_LOADED:
            del _loaded[next(iter(_loaded))]
        with CORES.fair_share():
            model = _load(checkpoint, device, dtype)
    _loaded[key] = model
    return model


def unload_models() -> None:
    """Give back the memory of all models that no open engine uses, as before training."""
    _loaded.clear()
    torch.cuda.empty_cache()


def _device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UserError(
            f"`device` is {name}, but PyTorch finds {torch.cuda.device_count()} GPUs. "
            "Set `device: auto`."
        )
    return device


def _load(checkpoint: Checkpoint, device: torch.device, dtype: torch.dtype) -> Model:
    tokenizer = load_tokenizer(checkpoint.name, checkpoint.commit)
    floats = torch.float32 if dtype == torch.int8 else dtype
    try:
        with warnings.catch_warnings(action="ignore"):
            network = read_network(checkpoint, device, floats).eval().requires_grad_(False)
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise UserError(f"Cannot load the model `{checkpoint.name}`: {cause}") from None
    # Before any rounding to integers, which would hide a fault from the comparison.
    model = as_model(network, tokenizer, checkpoint.name)
    # A checkpoint's own penalties and limits would change what the recipe asks for.
    network.generation_config = GenerationConfig()
    if dtype == torch.int8:
        integers.quantize(network)
    else:
        speed_up(network)
    return model


def as_model(network: Any, tokenizer: Any, name: str) -> Model:
    """A network that is loaded already. It is left with paged attention, if that suits it."""
    config = network.config.get_text_config()
    ends: set[int] = set()
    for source in (network.generation_config, config):
        declared = getattr(source, "eos_token_id", None)
        ends.update([declared] if isinstance(declared, int) else declared or ())
    windows = _windows(config)
    return Model(
        network=network,
        vocabulary=Vocabulary(tokenizer, ends),
        context=context_of(config),
        windows=windows or [],
        page_bytes=_adopt_pages(network, windows, name),
    )


def read_network(checkpoint: Checkpoint, device: torch.device, dtype: torch.dtype) -> Any:
    """The model as transformers has it, with any adapter merged."""
    if checkpoint.base:
        from peft import PeftModel

        base = read_network(checkpoint.base, device, dtype)
        return PeftModel.from_pretrained(base, str(checkpoint.folder)).merge_and_unload()
    network, report = AutoModelForCausalLM.from_pretrained(
        checkpoint.folder,
        dtype=dtype,
        device_map=None if device.type == "cpu" else device,
        trust_remote_code=False,
        output_loading_info=True,
    )
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"its files lack {len(missing)} weights, such as {missing[0]}")
    return network


def context_of(config: Any) -> int:
    rope = getattr(config, "rope_parameters", None) or {}
    # Past its original length LongRoPE changes its frequencies, for all rows of the batch.
    if rope.get("rope_type") == "longrope" and rope.get("original_max_position_embeddings"):
        return int(rope["original_max_position_embeddings"])
    limits = (getattr(config, name, None) for name in ("max_position_embeddings", "max_seq_len"))
    return next((int(limit) for limit in limits if limit and limit > 0), 32_768)


def _windows(config: Any) -> list[int | None] | None:
    """None if some layer is neither full nor sliding attention."""
    window = getattr(config, "sliding_window", None) or None
    kinds = getattr(config, "layer_types", None)
    if not kinds:
        return [window] * getattr(config, "num_hidden_layers", 0)
    if set(kinds) - {"full_attention", "sliding_attention"}:
        return None
    return [window if kind == "sliding_attention" else None for kind in kinds]


def _adopt_pages(network: Any, windows: list[int | None] | None, name: str) -> int | None:
    """Switch to paged attention if the model gives the same logits with it."""
    own = network.config._attn_implementation
    try:
        if not windows or not network.is_backend_compatible():
            raise NotImplementedError("not all its layers use transformers' attention interface")
        return _try_pages(network, windows)
    except Exception as error:
        network.set_attn_implementation(own)
        log.warning("%s runs through the slower `generate`: %s", name, error)
        return None


@torch.inference_mode()
def _try_pages(network: Any, windows: list[int | None]) -> int:
    """Feed a text in two steps beside another: any state that bypasses the cache then shows."""
    text, other = [11, 12, 13, 14, 15, 16], [21, 22, 23]
    expected = network(torch.tensor([text], device=network.device)).logits[0, -2:].float()
    network.set_attn_implementation(IMPLEMENTATION)
    cache = PagedCache(2, windows)
    forward(network, cache, [Span(other[:2], 0, [0], 0), Span(text[:4], 0, [1], 0)])
    found = forward(network, cache, [Span(other[2:], 2, [0], 0), Span(text[4:], 4, [1], 2)])
    tolerance = 1e-3 if network.dtype == torch.float32 else 0.2
    if not (found - expected).norm() <= tolerance * expected.norm():
        raise NotImplementedError("paged attention changes its output")
    return sum(keys[0].nbytes + values[0].nbytes for keys, values in cache.layers)
