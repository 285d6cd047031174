"""Write the problems and the recipe behind `results/tools.csv`, or collect its outcomes.

    python -m benchmarks.tools_comparison prepare --folder F
    corrigo compare F/recipe.yaml --corpus F/corpus
    python -m benchmarks.tools_comparison collect --folder F

The policy has the Python tool. `corrigo compare` prints how often each arm recovers after a failed
call, and the view `comparisons` keeps that.
"""

from benchmarks.comparing import Experiment

_RECIPE = """
problems: train.jsonl
policy: {engine: transformers, model: ibm-granite/granite-4.0-350m, concurrency: 256, cache_gb: 4}
task: {answer_format: free, tools: {style: native, max_calls: 3, output_characters: 400}}
screen: {decontaminate: [test.jsonl]}
generate: {samples: 4, temperature: 0.7, max_tokens: 320}
diagnose: {}
correct: {per_problem: 1, tries: 2, rollouts: 2}
select: {validation: 0, per_problem: 2}
train:
  lora: {rank: 16}
  sft: {per_device_train_batch_size: 2, gradient_accumulation_steps: 4}
evaluate: {problems: test.jsonl}
compare: {seeds: 1}
"""

if __name__ == "__main__":
    Experiment("tools", _RECIPE, training=300, validation=(0, 0), test=(320, 320)).main(__doc__)
