"""Choose tokens for many rows at once, each with its own settings and random numbers."""

from collections.abc import Sequence
from itertools import count

import torch
from torch import Tensor

from corrigo.storage.errors import UserError
from corrigo.synth.engines.local.rows import Row

_BLOCK = 256
# Below this, dividing by the temperature can overflow, and sampling is greedy in effect.
_COLDEST = 1e-4


def choose(logits: Tensor, rows: Sequence[Row]) -> list[int]:
    """A token for each line of `logits`, given its row."""
    logits = logits.to(torch.float32, copy=True)
    for line, row in zip(logits, rows, strict=True):
        if row.constraint:
            allowed = row.constraint.allowed().to(line.device)
            allowed = allowed[allowed < len(line)]
            kept = line[allowed]
            line.fill_(-torch.inf)[allowed] = kept
    peaks = logits.amax(dim=1, keepdim=True)
    if not peaks.isfinite().all():
        raise UserError(
            "The model's output is not a number. Set `dtype: float32`; if that does not help, "
            "its weights are damaged."
        )
    chosen = torch.zeros(len(rows), dtype=torch.long, device=logits.device)
    greedy = [i for i, row in enumerate(rows) if row.sampling.temperature < _COLDEST]
    if greedy:
        chosen[greedy] = logits[greedy].argmax(dim=1)
    if len(greedy) < len(rows):
        temperatures = [[max(row.sampling.temperature, _COLDEST)] for row in rows]
        weights = logits.sub_(peaks).div_(logits.new_tensor(temperatures)).exp_()
        lines = [i for i, row in enumerate(rows) if row.sampling.temperature >= _COLDEST]
        chosen[lines] = _sample(weights[lines] if greedy else weights, [rows[i] for i in lines])
    return chosen.tolist()


def _sample(weights: Tensor, rows: Sequence[Row]) -> Tensor:
    """Nucleus sampling by rejection, which spares sorting the vocabulary.

    A token is outside the nucleus if the likelier ones already hold `top_p` of the mass. So is
    every token no likelier than it, and the next attempt leaves those out.
    """
    nuclei = [row.sampling.top_p for row in rows]
    chosen = _draw(weights, rows, 0)
    if min(nuclei) >= 1:
        return chosen
    limits = weights.new_tensor([p if p < 1 else torch.inf for p in nuclei]) * weights.sum(dim=1)
    lines = torch.arange(len(rows), device=weights.device)
    for attempt in count(1):
        weights = weights * (weights > weights.gather(1, chosen[lines, None]))
        mass = weights.sum(dim=1)
        outside = (mass >= limits[lines]) & (mass > 0)
        weights, lines = weights[outside], lines[outside]
        if not len(lines):
            break
        chosen[lines] = _draw(weights, [rows[i] for i in lines.tolist()], attempt)
    return chosen


def _draw(weights: Tensor, rows: Sequence[Row], attempt: int) -> Tensor:
    """A block of the vocabulary, then a token in it: two short running sums for a long one."""
    if spare := -weights.shape[1] % _BLOCK:
        weights = torch.nn.functional.pad(weights, (0, spare))
    blocks = weights.view(len(rows), -1, _BLOCK)
    uniforms = torch.tensor(
        [[row.uniform(2 * attempt + level) for level in (0, 1)] for row in rows],
        dtype=torch.float64,
        device=weights.device,
    )
    block = _invert(blocks.sum(dim=2), uniforms[:, :1])
    return block * _BLOCK + _invert(blocks[torch.arange(len(rows)), block], uniforms[:, 1:])


def _invert(weights: Tensor, uniforms: Tensor) -> Tensor:
    running = weights.cumsum(dim=1, dtype=torch.float64)
    return torch.searchsorted(running, (1 - uniforms) * running[:, -1:])[:, 0]
