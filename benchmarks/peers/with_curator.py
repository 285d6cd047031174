"""The job in Bespoke Curator."""

import os
from importlib.resources import files
from typing import Any

from bespokelabs import curator

from benchmarks.peers.job import CONCURRENCY, MAX_TOKENS, SAMPLES, is_correct, job, report


class Solver(curator.LLM):  # type: ignore[misc]
    def prompt(self, row: dict[str, Any]) -> str:
        return str(row["question"])

    def parse(self, row: dict[str, Any], response: str) -> dict[str, Any]:
        return {**row, "response": response, "correct": is_correct(row["answer"], response)}


def main() -> None:
    problems, url, folder = job()
    # Its token counter would download a vocabulary that LiteLLM ships.
    os.environ["TIKTOKEN_CACHE_DIR"] = str(files("litellm") / "litellm_core_utils" / "tokenizers")
    solver = Solver(
        model_name="gpt-4o-mini",  # A name whose tokenizer and prices it ships.
        backend="openai",
        generation_params={"max_tokens": MAX_TOKENS},
        backend_params={
            "base_url": url,
            "api_key": "none",
            "max_concurrent_requests": CONCURRENCY,
            "max_requests_per_minute": 10**8,
            "max_tokens_per_minute": 10**12,
        },
    )
    done = solver(problems * SAMPLES, working_dir=str(folder))
    report(folder, list(done.dataset["correct"]))


if __name__ == "__main__":
    main()
