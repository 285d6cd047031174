"""The `transformers` engine against batched `model.generate`: speed, and equal greedy output.

Speed counts useful tokens: those of the completions, with their end token, and no padding. Both
sides get the same prompts, number type, temperature and length limit, and neither is timed while
it loads. `generate` takes long, so each finished batch can be kept in a file (`--resume`).
"""

import asyncio
import json
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import arguments, print_table
from corrigo.storage.records.segments import Role
from corrigo.synth.engines.chat_template import load_tokenizer, render_prompt
from corrigo.synth.engines.choice import open_engine
from corrigo.synth.engines.local.settings import TransformersSettings
from corrigo.synth.engines.protocol import Completion, Message, Request, Sampling
from corrigo.synth.tasks.task import Task

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
OTHER_ARCHITECTURE = "distilbert/distilgpt2"


def requests_for(questions: Sequence[str], samples: int, sampling: Sampling) -> list[Request]:
    return [
        Request(
            messages=(Message(Role.USER, Task().prompt(question)),),
            sampling=sampling,
            purpose="benchmark",
            sample=sample,
        )
        for question in questions
        for sample in range(samples)
    ]


def ask_engine(settings: TransformersSettings, requests: Sequence[Request]) -> list[Completion]:
    async def ask() -> list[Completion]:
        engine = open_engine(settings)
        try:
            return await asyncio.gather(*map(engine.complete, requests))
        finally:
            await engine.close()

    return asyncio.run(ask())


class Generate:
    """The baseline, as transformers' documentation writes it, on an untouched model."""

    def __init__(self, name: str, dtype: Any) -> None:
        from transformers import AutoModelForCausalLM

        self.tokenizer = load_tokenizer(name)
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype).eval()

    def __call__(self, requests: Sequence[Request]) -> list[list[int]]:
        """Each completion's tokens, up to and including its end token."""
        sampling, end = requests[0].sampling, self.tokenizer.eos_token_id
        self.tokenizer.pad_token_id = end
        prompts = [render_prompt(self.tokenizer, r.messages, thinking=False) for r in requests]
        inputs = self.tokenizer(
            prompts,
            padding=True,
            padding_side="left",
            add_special_tokens=False,
            return_tensors="pt",
        )
        hot = {"do_sample": True, "temperature": sampling.temperature, "top_k": 0}
        output = self.model.generate(
            **inputs,
            **(hot if sampling.temperature else {"do_sample": False}),
            max_new_tokens=sampling.max_tokens,
            pad_token_id=end,
        )
        rows = output[:, inputs["input_ids"].shape[1] :].tolist()
        return [row[: row.index(end) + 1] if end in row else row for row in rows]


class Measurements:
    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._done = json.loads(file.read_text()) if file and file.exists() else {}

    def take(self, key: str, work: Callable[[], int]) -> list[float]:
        """Tokens, seconds, and the processor seconds that this process got."""
        if key not in self._done:
            start, used = time.perf_counter(), time.process_time()
            self._done[key] = [work(), time.perf_counter() - start, time.process_time() - used]
            if self._file:
                self._file.write_text(json.dumps(self._done))
        return list(self._done[key])


def speed(questions: Sequence[str], options: Any) -> None:
    import torch

    from corrigo.synth.engines.local.kernels import fast_dtype

    sampling = Sampling(temperature=0.7, max_tokens=options.max_tokens)
    requests = requests_for(questions[: options.problems], options.samples, sampling)
    warm_up = requests_for(["What is 2 + 2?"], 2, Sampling(max_tokens=4))
    measurements = Measurements(options.resume)
    setting = f"{options.model} {options.problems}x{options.samples} {options.max_tokens}"

    settings = TransformersSettings(model=options.model, device="cpu")
    ask_engine(settings, warm_up)
    ours = measurements.take(
        f"{setting} engine",
        lambda: sum(c.completion_tokens for c in ask_engine(settings, requests)),
    )
    results = [("engine", len(requests), ours)]

    generate = Generate(options.model, fast_dtype(torch.device("cpu")))
    generate(warm_up)

    def batch(start: int, size: int) -> int:
        torch.manual_seed(start)
        return sum(map(len, generate(requests[start : start + size])))

    for size in options.batch_sizes:
        rows = min(len(requests), -(-(options.baseline_rows or len(requests)) // size) * size)
        batches = [
            measurements.take(f"{setting} generate {size} {start}", partial(batch, start, size))
            for start in range(0, rows, size)
        ]
        totals = [sum(column) for column in zip(*batches, strict=True)]
        results.append((f"generate, batches of {size}", rows, totals))
    print_table(
        [
            {
                "run": name,
                "rows": rows,
                "tokens": int(tokens),
                "seconds": seconds,
                "cores used": used / seconds,
                "tokens/s": tokens / seconds,
                "engine's lead": ours[0] / ours[1] / (tokens / seconds),
            }
            for name, rows, (tokens, seconds, used) in results
        ]
    )


def equality(questions: Sequence[str], options: Any) -> None:
    import torch

    requests = requests_for(questions[:8], 1, Sampling(temperature=0, max_tokens=96))
    table = []
    for name in (options.model, OTHER_ARCHITECTURE):
        settings = TransformersSettings(model=name, device="cpu", dtype="float32", concurrency=6)
        ours, generate = ask_engine(settings, requests), Generate(name, torch.float32)
        theirs = generate.tokenizer.batch_decode(
            generate(requests), skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        equal = sum(c.text == text for c, text in zip(ours, theirs, strict=True))
        tokens = sum(c.completion_tokens for c in ours)
        table.append({"model": name, "tokens": tokens, "equal": f"{equal} of {len(requests)}"})
    print_table(table)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=["speed", "equality"])
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--problems", type=int, default=64)
    parser.add_argument("--samples", type=int, default=4)
    parser.add_argument("--max-tokens", type=int, default=320)
    parser.add_argument("--batch-sizes", type=int, nargs="*", default=[16, 32, 64])
    parser.add_argument("--baseline-rows", type=int, help="time `generate` on the first rows only")
    parser.add_argument("--resume", type=Path, help="a file that keeps finished measurements")
    options = parser.parse_args()
    lines = (options.data / "gsm8k/test.jsonl").read_text().splitlines()
    questions = [json.loads(line)["question"] for line in lines]
    for part in (speed, equality):
        if options.only in (None, part.__name__):
            part(questions, options)


if __name__ == "__main__":
    main()
