"""The `transformers` engine in int8 against float32: its speed, and how far its predictions move.

Predictions are compared at each token of GSM8K's reference solutions.
"""

import json
from collections.abc import Sequence
from functools import partial

import torch

from benchmarks.harness import arguments, print_table, timed
from benchmarks.local_engine import MODEL, ask_engine, requests_for
from corrigo.synth.engines.chat_template import load_tokenizer
from corrigo.synth.engines.local.attention import PagedCache, Span, forward
from corrigo.synth.engines.local.checkpoint import find_checkpoint
from corrigo.synth.engines.local.pages import pages_for
from corrigo.synth.engines.local.settings import TransformersSettings
from corrigo.synth.engines.local.weights import load_model
from corrigo.synth.engines.protocol import Sampling


@torch.inference_mode()
def predictions(name: str, dtype: str, rows: Sequence[dict[str, str]]) -> torch.Tensor:
    model, tokenizer = load_model(find_checkpoint(name), "cpu", dtype), load_tokenizer(name)
    logits = []
    for row in rows:
        solution = tokenizer.encode(row["answer"], add_special_tokens=False)
        tokens = tokenizer.encode(f"{row['question']}\n") + solution
        pages = pages_for(len(tokens))
        span = Span(tokens, 0, list(range(pages)), len(solution))
        logits.append(forward(model.network, PagedCache(pages, model.windows), [span]))
    return torch.cat(logits).log_softmax(dim=1)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--problems", type=int, default=16)
    parser.add_argument("--max-tokens", type=int, default=128)
    options = parser.parse_args()
    lines = (options.data / "gsm8k/test.jsonl").read_text().splitlines()[: options.problems]
    rows = [json.loads(line) for line in lines]
    sampling = Sampling(temperature=0.7, max_tokens=options.max_tokens)
    requests = requests_for([row["question"] for row in rows], 4, sampling)
    guesses, speeds = {}, {}
    for dtype in ("float32", "int8"):
        guesses[dtype] = predictions(options.model, dtype, rows)
        settings = TransformersSettings(model=options.model, device="cpu", dtype=dtype)
        completions, seconds = timed(partial(ask_engine, settings, requests))
        speeds[dtype] = sum(c.completion_tokens for c in completions) / seconds
    exact = guesses["float32"]
    print_table(
        [
            {
                "dtype": dtype,
                "tokens/s": speeds[dtype],
                "to float32": speeds[dtype] / speeds["float32"],
                "tokens compared": len(exact),
                "KL, nats a token": float((exact.exp() * (exact - guess)).sum(dim=1).mean()),
                "same likeliest token": float((exact.argmax(1) == guess.argmax(1)).float().mean()),
            }
            for dtype, guess in guesses.items()
        ]
    )


if __name__ == "__main__":
    main()
