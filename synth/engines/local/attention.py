"""Attention over a paged cache, plugged into any model through transformers' `AttentionInterface`.

A step lays the new tokens of all rows end to end, as one sequence with no padding. Only attention
mixes tokens, so only attention needs to know where one row ends and the next begins.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, scaled_dot_product_attention
from transformers import AttentionInterface

from corrigo.synth.engines.local.pages import PAGE, pages_for

IMPLEMENTATION = "corrigo_pages"
# From this many new tokens on, a row's keys are worth gathering for matrix products.
_LONG = 24


@dataclass(frozen=True, slots=True)
class Span:
    """A row's new tokens in one step."""

    tokens: list[int]
    start: int
    """The position of the first."""
    pages: list[int]
    scored: int
    """How many of the last tokens need logits."""


@dataclass
class PagedCache:
    """Keys and values by layer, allocated once, when a layer first shows its shapes.

    Keys are [page, head, channel, token] and values [page, head, token, channel]. Keys are float32
    because `embedding_bag` returns its table's type, and scores need more digits than bfloat16 has.
    """

    pages: int
    windows: Sequence[int | None]
    layers: list[tuple[Tensor, Tensor]] = field(default_factory=list)

    def layer(self, index: int, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        if index == len(self.layers):
            _, heads, width = key.shape
            keys = key.new_empty((self.pages, heads, width, PAGE), dtype=torch.float32)
            self.layers.append((keys, value.new_empty((self.pages, heads, PAGE, value.shape[2]))))
        return self.layers[index]


def forward(
    network: Any, cache: PagedCache, spans: list[Span], copies: Sequence[tuple[int, int]] = ()
) -> Tensor:
    """Copy pages (from, to), add the spans to the cache, and return their logits in order."""
    step = _Step(cache, spans, copies, network.device)
    output = network(
        input_ids=step.tokens[None],
        position_ids=step.positions[None],
        use_cache=False,
        logits_to_keep=step.scored,
        paged_step=step,
    )
    logits: Tensor = output.logits[0, : sum(span.scored for span in spans)]
    return logits


class _Step:
    """Where each token of a step goes and what it sees, worked out once for all the layers."""

    def __init__(
        self,
        cache: PagedCache,
        spans: list[Span],
        copies: Sequence[tuple[int, int]],
        device: torch.device,
    ) -> None:
        def tensor(numbers: Sequence[Any]) -> Tensor:
            return torch.tensor(numbers, dtype=torch.long, device=device)

        self._cache, self._layer = cache, 0
        self._copies = tensor(copies).T if copies else None
        self._long: list[tuple[slice, Tensor, int]] = []
        self._bags: dict[tuple[int | None, ...], _Bags] = {}
        tokens, positions, owners, scored, short = ([] for _ in range(5))  # type: ignore[var-annotated]
        for owner, span in enumerate(spans):
            first, end = len(tokens), span.start + len(span.tokens)
            tokens += span.tokens
            positions += range(span.start, end)
            owners += [owner] * len(span.tokens)
            scored += range(len(tokens) - span.scored, len(tokens))
            if len(span.tokens) < _LONG:
                short += range(first, len(tokens))
            else:
                pages = tensor(span.pages[: pages_for(end)])
                self._long.append((slice(first, len(tokens)), pages, end))
        self.tokens, self.positions = tensor(tokens), tensor(positions)
        self.scored, self._short = tensor(scored or [0]), tensor(short)
        widest = max(len(span.pages) for span in spans)
        table = tensor([span.pages + [0] * (widest - len(span.pages)) for span in spans])
        self._table = table[tensor(owners)]
        self._page = self._table.gather(1, self.positions[:, None] // PAGE)[:, 0]
        self._place = self.positions % PAGE

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, layer: int, cap: float | None
    ) -> Tensor:
        """All are [token, head, channel]. The query is float32 and already scaled."""
        # Layers are counted as they call, since some models attend twice in one.
        keys, values = self._cache.layer(self._layer, key, value)
        self._layer += 1
        window = self._cache.windows[layer]
        if self._copies is not None:
            for store in (keys, values):
                store.index_copy_(0, self._copies[1], store.index_select(0, self._copies[0]))
        keys[self._page, :, :, self._place] = key.float()
        values[self._page, :, self._place] = value
        if not self._long:
            return self._attend_short(query, keys, values, window, cap)
        output = value.new_empty((*query.shape[:2], value.shape[2]))
        if len(self._short):
            output[self._short] = self._attend_short(query[self._short], keys, values, window, cap)
        for place, pages, end in self._long:
            output[place] = _attend_long(query[place], keys[pages], values[pages], end, window, cap)
        return output

    def _attend_short(
        self, query: Tensor, keys: Tensor, values: Tensor, window: int | None, cap: float | None
    ) -> Tensor:
        """Both products of attention are weighted sums of rows of the cache.

        `embedding_bag` computes such sums in place: no gathering, no padding, and no repeating of
        keys for grouped heads. On a CPU it is several times faster at this than SDPA.
        """
        tokens, heads, width = query.shape
        shape = (heads, keys.shape[1], width, window)
        if shape not in self._bags:
            self._bags[shape] = _bags(self._table[self._short], self.positions[self._short], *shape)
        bags = self._bags[shape]
        scores = embedding_bag(
            bags.key_rows,
            keys.view(-1, PAGE),
            bags.key_offsets,
            mode="sum",
            per_sample_weights=query.reshape(-1, width).index_select(0, bags.asker).view(-1),
        )
        scores = _capped(scores, cap).view(-1).index_fill_(0, bags.unseen, -torch.inf)
        grid = bags.grid.index_copy_(0, bags.cell, scores.view(-1, PAGE))
        shares = grid.view(tokens * heads, -1).softmax(dim=1).view(-1, PAGE)
        return embedding_bag(
            bags.value_rows,
            values.view(-1, values.shape[3]),
            bags.value_offsets,
            mode="sum",
            per_sample_weights=shares.index_select(0, bags.cell).view(-1).to(values.dtype),
        ).view(tokens, heads, -1)


@dataclass(frozen=True, slots=True)
class _Bags:
    """Indices for `embedding_bag`. A visit is one head of one token looking at one page."""

    asker: Tensor
    """By visit, the token and head."""
    cell: Tensor
    """By visit, its line in the grid."""
    grid: Tensor
    """Scores padded to a rectangle for the softmax."""
    unseen: Tensor
    """The scores of places that are ahead of their token, or behind its window."""
    key_rows: Tensor
    key_offsets: Tensor
    value_rows: Tensor
    value_offsets: Tensor


def _bags(
    table: Tensor, positions: Tensor, heads: int, kv_heads: int, width: int, window: int | None
) -> _Bags:
    def steps(count: int) -> Tensor:
        return torch.arange(count, dtype=torch.int32, device=table.device)

    table, last = table.int(), positions.int()
    first = (last - window + 1).clamp(min=0) if window else torch.zeros_like(last)
    visits = (last // PAGE - first // PAGE + 1).repeat_interleave(heads)
    most = int(visits.max())
    asker, nth = (steps(most) < visits[:, None]).nonzero(as_tuple=True)
    token, kv_head = asker // heads, (asker % heads // (heads // kv_heads)).int()
    page = (first[token] // PAGE + nth).int()
    block = (table[token, page] * kv_heads + kv_head)[:, None]
    low, high = (first[token] - page * PAGE)[:, None], (last[token] - page * PAGE)[:, None]
    # An unseen place may hold anything, even NaN, so a seen one is read instead, at weight zero.
    places = steps(PAGE).clamp(low, high)
    return _Bags(
        asker=asker,
        cell=asker * most + nth,
        grid=torch.full((len(visits) * most, PAGE), -torch.inf, device=table.device),
        unseen=(places != steps(PAGE)).view(-1).nonzero()[:, 0],
        key_rows=(block * width + steps(width)).view(-1),
        key_offsets=steps(len(asker)) * width,
        value_rows=(block * PAGE + places).view(-1),
        value_offsets=((visits.cumsum(0) - visits) * PAGE).int(),
    )


def _attend_long(
    query: Tensor, keys: Tensor, values: Tensor, end: int, window: int | None, cap: float | None
) -> Tensor:
    """Attention for a stretch of one row's prompt, given that row's pages."""
    keys = keys.permute(1, 0, 3, 2).flatten(1, 2)[:, :end].contiguous()
    values = values.transpose(0, 1).flatten(1, 2)[:, :end].float()
    places = torch.arange(end, device=query.device)
    behind = places[end - len(query) :, None] - places
    seen = (behind >= 0) & (behind < (window or end))
    query = query.transpose(0, 1)
    if cap is None:
        output = scaled_dot_product_attention(
            query[None], keys[None], values[None], seen, scale=1, enable_gqa=True
        )[0]
    else:
        scores = _capped(torch.unflatten(query, 0, (len(keys), -1)) @ keys.mT[:, None], cap)
        output = (scores.masked_fill(~seen, -torch.inf).softmax(-1) @ values[:, None]).flatten(0, 1)
    return output.transpose(0, 1)


def _capped(scores: Tensor, cap: float | None) -> Tensor:
    return scores if cap is None else (scores / cap).tanh() * cap


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    paged_step: _Step,
    scaling: float | None = None,
    softcap: float | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    if attention_mask is not None or any(
        others.get(name) is not None for name in ("s_aux", "position_bias")
    ):
        raise NotImplementedError("its attention has a mask, sinks or a bias of its own")
    query, key, value = (states[0].transpose(0, 1) for states in (query, key, value))
    query = query.float() * (query.shape[2] ** -0.5 if scaling is None else scaling)
    return paged_step.attend(query, key, value, module.layer_idx, softcap)[None], None


AttentionInterface.register(IMPLEMENTATION, _attention)
