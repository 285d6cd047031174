# Cog-DRIFT on one 80 GB GPU: RL on the problems that are never solved, up a ladder of easier forms.
# Set the host up with `make gpu`, then: corrigo build cog-drift && corrigo train cog-drift

problems: {source: "hf://nlile/hendrycks-MATH-benchmark", split: train}

policy: {engine: vllm, model: Qwen/Qwen3-1.7B, max_model_len: 4096}
# It audits the golds of those problems, and writes distractors.
teacher: {engine: vllm, model: Qwen/Qwen3-32B-FP8, max_model_len: 8192}

screen:
  dedup: true
  decontaminate: ["hf://HuggingFaceH4/MATH-500"]

generate: {samples: 64, max_tokens: 2048, adaptive: {min_samples: 8, max_samples: 64}}
reformulate: {formats: [choice4, choice10, cloze], samples: 8}
select: {}

train:
  # A problem climbs at most one rung an epoch, and there are three below its open form.
  rl: {where: len(ladder) > 1, num_train_epochs: 8}
evaluate: {problems: {source: "hf://HuggingFaceH4/MATH-500", split: test}, samples: 8}
