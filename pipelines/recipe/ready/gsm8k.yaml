# GSM8K on a host with one 80 GB GPU. Set it up with `make gpu`.

problems: {source: "hf://openai/gsm8k:main", split: train}

# A policy must still make mistakes, and larger ones leave few on GSM8K to learn from.
policy:
  engine: vllm
  model: Qwen/Qwen3-1.7B
  max_model_len: 4096

# The strongest dense model of the same family that fits the GPU. The two take turns on it.
teacher:
  engine: vllm
  model: Qwen/Qwen3-32B-FP8
  max_model_len: 8192

task: {answer_format: boxed, thinking: false}

screen:
  dedup: true
  decontaminate: ["hf://openai/gsm8k:main"]  # an evaluation set's test split is the one read

generate: {samples: 8, temperature: 0.7, top_p: 0.8, max_tokens: 1024}
diagnose: {locate: [arithmetic, reference, rollout], taxonomy: {}}
correct: {methods: [reflection, intervention, rollback]}
reformulate: {formats: [choice4, choice10, cloze]}
select: {size: 20000}

train:
  sft: {num_train_epochs: 2}
  # RL takes the problems that are never solved. Each climbs at most one rung an epoch.
  rl: {where: len(ladder) > 1, num_train_epochs: 8}
