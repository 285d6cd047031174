import torch
from trl.kernels import ChunkedLogProbFunction

from corrigo.train.fitting.cpu import WholeLogits


def test_whole_logits_give_the_values_and_gradients_of_trl_s_tiles():
    draw = torch.Generator().manual_seed(0)
    tensors = [torch.randn(shape, generator=draw) for shape in ((40, 8), (11, 8), (11,))]
    targets, wanted = torch.arange(40) % 11, ("entropy", "mean_logits", "is_top1")
    found = []
    for function in (ChunkedLogProbFunction, WholeLogits):
        leaves = [tensor.clone().requires_grad_() for tensor in tensors]
        outputs = function.apply(*leaves, targets, 0.7, 4, None, 0.25, wanted, None, None)
        (outputs[0].sum() + outputs[1].sum() / 3).backward()
        found.append([*outputs, *(leaf.grad for leaf in leaves)])
    assert found[0][4].any()
    torch.testing.assert_close(found[1], found[0], atol=1e-4, rtol=1e-4)
