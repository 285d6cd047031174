"""The job in datatrove."""

import json
from typing import Any

from datatrove.data import Document
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.inference.run_inference import InferenceConfig, InferenceRunner
from datatrove.pipeline.writers import JsonlWriter

from benchmarks.peers.job import CONCURRENCY, MAX_TOKENS, SAMPLES, is_correct, job, report


async def rollout(document: Document, generate: Any) -> dict[str, Any]:
    messages = [{"role": "user", "content": document.text}]
    text = (await generate({"messages": messages, "max_tokens": MAX_TOKENS})).text
    return {"response": text, "correct": is_correct(document.metadata["answer"], text)}


def main() -> None:
    problems, url, folder = job()
    documents = [
        Document(text=problem["question"], id=str(number), metadata={"answer": problem["answer"]})
        for number, problem in enumerate(problems)
    ]
    config = InferenceConfig(
        server_type="endpoint",
        model_name_or_path="replay",
        endpoint_url=url.removesuffix("/v1"),
        rollouts_per_document=SAMPLES,
        max_concurrent_generations=CONCURRENCY,
    )
    runner = InferenceRunner(rollout, config, JsonlWriter(str(folder / "out"), compression=None))
    LocalPipelineExecutor([documents, runner], logging_dir=str(folder / "logs")).run()
    lines = (line for file in (folder / "out").iterdir() for line in file.read_text().splitlines())
    results = (json.loads(line)["metadata"]["rollout_results"] for line in lines)
    report(folder, [result["correct"] for group in results for result in group])


if __name__ == "__main__":
    main()
