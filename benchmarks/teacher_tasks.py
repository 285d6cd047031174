"""How many of a local teacher's workspace tasks pass the proof, and why the others fail."""

from benchmarks.harness import arguments, print_table
from corrigo.pipelines.build import start_build
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages import ingest
from corrigo.storage.errors import UserError
from corrigo.synth.tasks.workspace.synthesis import teacher


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--teacher", default="allenai/OLMo-2-0425-1B-Instruct")
    parser.add_argument("--count", type=int, default=10)
    parser.add_argument("--max-tokens", type=int, default=320)
    parser.add_argument("--corpus", required=True, help="a folder for the journal")
    options = parser.parse_args()
    teacher.MAX_TOKENS = options.max_tokens
    recipe = {
        "problems": {"generator": "teacher_tasks", "count": options.count},
        "teacher": {"engine": "transformers", "model": options.teacher}
        | {"dtype": "int8", "cache_gb": 0.7},
        "task": {"kind": "workspace"},
    }
    with start_build(Recipe.model_validate(recipe), options.corpus) as build:
        try:
            ingest.run(build)
        except UserError as none_passed:
            print(none_passed)
        for row in build.draft.rows("SELECT line, question FROM problems ORDER BY line"):
            print(f"{row['line']} is kept: {row['question']}")
        for row in build.draft.rows("SELECT line, reason FROM set_aside ORDER BY line"):
            print(f"{row['line']} is set aside: {row['reason']}")
        (used,) = build.models.usage(build.draft.id)
        kept = build.draft.value("SELECT count(*) FROM problems")
    calls, tokens = used.calls + used.reused_calls, used.completion_tokens + used.reused_tokens
    print_table([{"tried": options.count, "kept": kept, "calls": calls, "tokens written": tokens}])


if __name__ == "__main__":
    main()
