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
policy:
  engine: transformers
  model: ibm-granite/granite-4.0-350m
  dtype: int8
  concurrency: 256
  cache_gb: 3
task: {answer_format: free, tools: {style: native, max_calls: 3, output_characters: 400}}
screen: {decontaminate: [validation.jsonl, test.jsonl]}
generate: {samples: 4, temperature: 0.7, max_tokens: 320}
diagnose: {}
correct: {per_problem: 1, tries: 2, rollouts: 2}
select: {validation: 0, per_problem: 2}
train:
  lora: {rank: 16}
  sft: {per_device_train_batch_size: 1, gradient_accumulation_steps: 8, save_strategy: "no"}
evaluate: {problems: test.jsonl}
compare: {seeds: 1}
"""

if __name__ == "__main__":
    Experiment("tools", _RECIPE, training=128, validation=(100, 100), test=(330, 330)).main(__doc__)
