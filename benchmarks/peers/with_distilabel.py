"""The job in distilabel."""

from distilabel.models import OpenAILLM
from distilabel.pipeline import Pipeline
from distilabel.steps import LoadDataFromDicts
from distilabel.steps.tasks import TextGeneration

from benchmarks.peers.job import CONCURRENCY, MAX_TOKENS, SAMPLES, is_correct, job, report


def main() -> None:
    problems, url, folder = job()
    rows = [{"instruction": p["question"], "answer": p["answer"]} for p in problems * SAMPLES]
    llm = OpenAILLM(
        model="replay",
        base_url=url,
        api_key="none",
        generation_kwargs={"max_new_tokens": MAX_TOKENS},
    )
    with Pipeline(name="job", cache_dir=folder) as pipeline:
        load = LoadDataFromDicts(data=rows, batch_size=CONCURRENCY)
        load.connect(TextGeneration(llm=llm, input_batch_size=CONCURRENCY))
    done = pipeline.run(use_cache=False)["default"]["train"]
    report(folder, [is_correct(row["answer"], row["generation"] or "") for row in done])


if __name__ == "__main__":
    main()
