"""The tokens a second of a whole build on the local engine, against that engine's full batch.

Tokens are those that the network computes: generated ones, and prompt tokens that are not cached.
The build is timed from before its imports to its commit. For the full-batch rate, the build's own
requests are then sent all at once, and timed only while some wait for a place in the batch.
"""

import asyncio
import tempfile
import time
from itertools import islice
from typing import Any
from unittest.mock import patch

from benchmarks.harness import arguments, print_table


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--recipe", default="demo", help="one with a `transformers` policy alone")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options, began = parser.parse_args(), time.perf_counter()

    from corrigo.pipelines.recipe.files import load_recipe
    from corrigo.pipelines.run import run_build
    from corrigo.synth.engines.local import batch
    from corrigo.synth.engines.local.engine import LocalEngine
    from corrigo.synth.engines.local.settings import TransformersSettings
    from corrigo.synth.engines.protocol import Request
    from corrigo.terminal.progress import TerminalProgress

    recipe = load_recipe(options.recipe, changes=options.set)
    policy = recipe.policy
    assert isinstance(policy, TransformersSettings) and recipe.teacher is None
    steps: list[tuple[float, int, int]] = []  # When each began, its rows and its tokens.
    requests: list[Request] = []
    forward, complete = vars(batch)["forward"], LocalEngine.complete

    def counted(network: Any, cache: Any, spans: list[Any], copies: Any) -> Any:
        steps.append((time.perf_counter(), len(spans), sum(len(span.tokens) for span in spans)))
        return forward(network, cache, spans, copies)

    def noted(engine: LocalEngine, request: Request) -> Any:
        requests.append(request)
        return complete(engine, request)

    async def while_some_wait() -> None:
        engine = LocalEngine(policy)
        calls = [asyncio.create_task(engine.complete(request)) for request in requests]
        for call in islice(asyncio.as_completed(calls), len(calls) - policy.concurrency):
            await call
        await engine.close()

    with patch.object(batch, "forward", counted), tempfile.TemporaryDirectory() as corpus:
        with patch.object(LocalEngine, "complete", noted):
            run_build(recipe, corpus, TerminalProgress())
        built, ended = steps.copy(), time.perf_counter()
        if len(requests) < 1.25 * policy.concurrency:
            parser.error(f"{len(requests)} requests are too few to keep the batch full")
        steps.clear()
        asyncio.run(while_some_wait())

    spans = {
        "full batch": (steps[:-1], steps[-1][0] - steps[0][0]),
        "whole build": (built, ended - began),
        "from its first step to its last": (built[:-1], built[-1][0] - built[0][0]),
    }
    rates = {
        name: sum(step[2] for step in each) / seconds for name, (each, seconds) in spans.items()
    }
    print_table(
        [
            {
                "over": name,
                "seconds": seconds,
                "steps": len(each),
                "rows a step": sum(step[1] for step in each) / len(each),
                "tokens a second": rates[name],
                "to the full batch": f"{rates[name] / rates['full batch']:.0%}",
            }
            for name, (each, seconds) in spans.items()
        ]
    )


if __name__ == "__main__":
    main()
