# LEMMA on one 80 GB GPU: learn to notice a mistake and mend it, by SFT alone.
# Set the host up with `make gpu`, then: corrigo build lemma && corrigo train lemma

problems: {source: "hf://nlile/hendrycks-MATH-benchmark", split: train}

policy: {engine: vllm, model: Qwen/Qwen3-1.7B, max_model_len: 4096}
teacher: {engine: vllm, model: Qwen/Qwen3-32B-FP8, max_model_len: 8192}

screen:
  dedup: true
  decontaminate: ["hf://HuggingFaceH4/MATH-500"]

generate: {samples: 8, temperature: 0.7, max_tokens: 2048}
# The judge names a step and words the mistake. Rollouts must confirm it before it is reflected on.
diagnose: {locate: [arithmetic, reference, judge, rollout], inject: {}, taxonomy: {}}
correct: {methods: [fix_and_continue, fresh_restart], per_problem: 2}
select: {render: reflection}

train:
  sft: {num_train_epochs: 3, max_length: 4096}
evaluate: {problems: {source: "hf://HuggingFaceH4/MATH-500", split: test}, samples: 8}
