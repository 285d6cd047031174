"""Write the problems and the recipe behind `results/maths.csv`, or collect its outcomes.

    python -m benchmarks.maths_comparison prepare --folder F
    corrigo compare F/recipe.yaml --corpus F/corpus --no-test
    corrigo compare F/recipe.yaml --corpus F/corpus --set 'compare.arms={}'
    python -m benchmarks.maths_comparison collect --folder F

The first comparison screens the arms on validation. The second tests `default` against `plain`.
"""

from benchmarks.comparing import Experiment

_RECIPE = """
problems: train.jsonl
policy:
  engine: transformers
  model: ibm-granite/granite-4.0-350m
  dtype: int8
  concurrency: 256
  cache_gb: 4
task: {answer_format: free}
screen: {decontaminate: [validation.jsonl, test.jsonl]}
generate: {samples: 4, temperature: 0.7, max_tokens: 320}
diagnose: {locate: [arithmetic, reference]}
correct: {per_problem: 1, tries: 2, rollouts: 2}
select: {validation: 0, per_problem: 1}
train:
  lora: {rank: 16}
  sft: {per_device_train_batch_size: 1, gradient_accumulation_steps: 8, save_strategy: "no"}
evaluate: {problems: test.jsonl}
compare:
  validation: validation.jsonl
  seeds: 3
  split_test: true
  arms:
    all_pairs:
      train.dpo: &dpo
        {per_device_train_batch_size: 1, gradient_accumulation_steps: 4, save_strategy: "no"}
    bare_pairs:
      train.dpo: {<<: *dpo, where: "method = 'plain'"}
"""

if __name__ == "__main__":
    Experiment("maths", _RECIPE, training=200, validation=(200, 200), test=(799, 750)).main(__doc__)
