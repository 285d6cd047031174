"""The branching factor: how many next tokens a model keeps open, on average, as it writes."""

from collections.abc import Sequence

import torch

from corrigo.storage.records.attempts import Attempt
from corrigo.synth.engines.chat_template import begin_turn, load_tokenizer, render_prompt
from corrigo.synth.engines.local.checkpoint import find_checkpoint
from corrigo.synth.engines.local.kernels import fast_dtype
from corrigo.synth.engines.local.weights import read_network, unload_models
from corrigo.synth.tasks.task import chat

_MASS = 0.95
_ROWS_AT_ONCE = 256


@torch.inference_mode()
def branching_factor(
    model: str, revision: str | None, attempts: Sequence[Attempt], *, thinking: bool
) -> float | None:
    """The mean count of likeliest tokens that reach 95%, over the model's own responses."""
    unload_models()
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    checkpoint = find_checkpoint(model, revision)
    checkpoint.weights()
    network = read_network(checkpoint, device, fast_dtype(device)).eval()
    tokenizer, counts = load_tokenizer(model, revision), []
    for attempt in attempts:
        prompt = render_prompt(tokenizer, chat(attempt.prompt, attempt.system), thinking=thinking)
        whole, _ = begin_turn(tokenizer, prompt, attempt.response)
        start, ids = (tokenizer.encode(text, add_special_tokens=False) for text in (prompt, whole))
        if len(ids) > len(start):
            logits = network(torch.tensor([ids], device=device)).logits[0, len(start) - 1 : -1]
            counts += [open_tokens(rows) for rows in logits.split(_ROWS_AT_ONCE)]
    return float(torch.cat(counts).float().mean()) if counts else None


def open_tokens(logits: torch.Tensor) -> torch.Tensor:
    ranked = logits.float().softmax(-1).sort(descending=True).values
    return (ranked.cumsum(-1) < _MASS).sum(-1) + 1
