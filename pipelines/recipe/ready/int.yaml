# InT, then RL, on one 80 GB GPU: SFT on single replacement steps puts hard problems within RL's reach.
# Set the host up with `make gpu`, then: corrigo build int && corrigo train int

problems: {source: "hf://nlile/hendrycks-MATH-benchmark", split: train}

policy: {engine: vllm, model: Qwen/Qwen3-4B-Instruct-2507, max_model_len: 12288}
# As in InT, the policy finds its own first error, with the reference in view.
teacher: {engine: vllm, model: Qwen/Qwen3-4B-Instruct-2507, max_model_len: 12288}

screen:
  dedup: true
  decontaminate: ["hf://HuggingFaceH4/MATH-500"]

generate: {samples: 16, max_tokens: 4096, adaptive: {min_samples: 4, max_samples: 16}}
diagnose: {locate: [arithmetic, reference, judge]}
correct: {methods: [self_intervention], per_problem: 1, tries: 4, rollouts: 32}
select: {}

train:
  lora: {rank: 64}  # the optimiser's state for all 4B weights would leave vLLM no room
  sft:
    num_train_epochs: 4
    where: family = 'intervention' AND problem_id IN (SELECT problem_id FROM difficulty WHERE successes = 0)
  rl: {max_steps: 300}
evaluate: {problems: {source: "hf://HuggingFaceH4/MATH-500", split: test}, samples: 8}
