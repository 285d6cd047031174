# A model that thinks, on competition mathematics and one 80 GB GPU.
# Set the host up with `make gpu`, then: corrigo build thinking --dry-run

problems: {source: "hf://nlile/hendrycks-MATH-benchmark", split: train}

# A correction goes on from inside a thought, so the context holds two of `max_tokens`.
policy: {engine: vllm, model: Qwen/Qwen3-4B, max_model_len: 32768}

task: {thinking: true}

screen:
  dedup: true
  decontaminate: ["hf://HuggingFaceH4/MATH-500"]

# Qwen3's own settings for thinking. Colder sampling makes it loop.
generate: {samples: 4, temperature: 0.6, top_p: 0.95, max_tokens: 14336}

# The rules cannot follow a thought. `likelihood` costs one reading, and tells rollouts where to look.
# Rollouts are the cost of this recipe: up to 90 for each wrong attempt.
diagnose: {locate: [likelihood, rollout]}

# `resample` takes the rollouts that are paid for already, and `finish_thought` the cut-off traces.
# A teacher's or a reference's words do not belong in a thought.
correct: {methods: [resample, finish_thought], per_problem: 2}
select: {}

train:
  lora: {rank: 64}
  sft: {num_train_epochs: 2, max_length: 32768}
evaluate: {problems: {source: "hf://HuggingFaceH4/MATH-500", split: test}, samples: 4}
