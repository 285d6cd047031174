"""Write the problems and the recipe behind `results/maths.csv`, or collect its outcomes.

python -m benchmarks.maths_comparison prepare --folder F
corrigo compare F/recipe.yaml --corpus F/corpus
python -m benchmarks.maths_comparison collect --folder F
"""

from benchmarks.comparing import Experiment

_RECIPE = """
problems: train.jsonl
policy: {engine: transformers, model: ibm-granite/granite-4.0-350m, concurrency: 256, cache_gb: 4}
task: {answer_format: free}
screen: {decontaminate: [validation.jsonl, test.jsonl]}
generate: {samples: 4, temperature: 0.7, max_tokens: 320}
diagnose: {locate: [arithmetic, reference]}
correct: {per_problem: 1, tries: 2, rollouts: 2}
select: {validation: 0, per_problem: 2, pairs: 2}
train:
  lora: {rank: 16}
  sft: {per_device_train_batch_size: 2, gradient_accumulation_steps: 4}
  dpo: {per_device_train_batch_size: 1, gradient_accumulation_steps: 8}
evaluate: {problems: test.jsonl}
compare:
  validation: validation.jsonl
  seeds: 1
  arms:
    no_pairs: {train.dpo: null}
"""

if __name__ == "__main__":
    Experiment("maths", _RECIPE, training=400, validation=(200, 200), test=(799, 750)).main(__doc__)
