import pytest
import torch

from corrigo.storage.errors import UserError
from corrigo.synth.engines.local import integers
from corrigo.synth.engines.local.checkpoint import find_checkpoint
from corrigo.synth.engines.local.settings import TransformersSettings
from corrigo.synth.engines.local.weights import load_model
from tests.support.local import ask, request

on_x86 = pytest.mark.skipif(not integers.runs_on(torch.device("cpu")), reason="needs AVX2")


def rounded_and_exact(inputs, bias=True):
    torch.manual_seed(0)
    layer = torch.nn.Linear(inputs.size(-1), 40, bias=bias).requires_grad_(False)
    exact = layer(inputs)
    integers.quantize(layer)
    return layer(inputs), exact


@on_x86
@pytest.mark.parametrize("width", [7, 48, 320])
@pytest.mark.parametrize("bias", [True, False])
def test_each_token_keeps_its_product_whatever_its_size(width, bias):
    inputs = torch.randn(2, 3, width, generator=torch.Generator().manual_seed(0))
    inputs *= torch.tensor([0, 1e-3, 1e4])[:, None]
    rounded, exact = rounded_and_exact(inputs, bias)
    assert rounded.shape == exact.shape
    assert not torch.equal(rounded, exact)
    assert ((rounded - exact).norm(dim=2) <= 0.03 * exact.norm(dim=2) + 1e-20).all()


@on_x86
def test_one_huge_channel_does_not_round_the_others_away():
    torch.manual_seed(0)
    inputs, layer = torch.randn(8, 64), torch.nn.Linear(64, 40).requires_grad_(False)
    inputs[:, 5], layer.weight[:, 5] = 100, 0
    exact = layer(inputs)
    integers.quantize(layer)
    assert (layer(inputs) - exact).norm() < 0.18 * exact.norm()


@on_x86
def test_the_largest_products_do_not_overflow():
    layer = torch.nn.Linear(63, 4, bias=False).requires_grad_(False)
    layer.weight.fill_(1)
    integers.quantize(layer)
    assert layer(torch.ones(3, 63)).flatten().tolist() == pytest.approx([63] * 12)


@on_x86
def test_the_engine_keeps_the_paged_path_and_most_first_tokens(llama):
    requests = [request(f"What is {n} + {n}?", max_tokens=1) for n in range(20)]
    pairs = zip(ask(llama, requests, dtype="int8"), ask(llama, requests), strict=True)
    assert sum(rounded == full for rounded, full in pairs) >= 16
    assert load_model(find_checkpoint(str(llama)), "cpu", "int8").page_bytes


def test_its_samples_are_not_pooled_with_exact_ones(llama):
    auto, full, rounded = (
        TransformersSettings(model=str(llama), dtype=dtype).identify()
        for dtype in ("auto", "float32", "int8")
    )
    assert auto.fingerprint == full.fingerprint != rounded.fingerprint


def test_another_processor_is_refused(llama, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "DEFAULT")
    with pytest.raises(UserError, match="x86 processor with AVX2"):
        load_model(find_checkpoint(str(llama)), "cpu", "int8")


@on_x86
def test_a_layer_holds_no_floats_once_it_has_run_and_another_keeps_them():
    called, read = layers = torch.nn.ModuleList(torch.nn.Linear(8, 4) for _ in range(2))
    integers.quantize(layers.requires_grad_(False))
    assert torch.equal(called(torch.ones(1, 8)), called(torch.ones(1, 8)))
    assert (called.weight.numel(), read.weight.numel()) == (0, 32)
