# A first build on a laptop's CPU: a very small model on generated word problems, with no teacher.
# To use your own questions instead: corrigo build demo --problems FILE --limit 40

problems: {generator: word_problems, count: 32, seed: 0}

policy:
  engine: transformers
  model: ibm-granite/granite-4.0-350m

task:
  answer_format: free  # this model seldom boxes an answer, even when asked

screen: {dedup: true}
generate: {samples: 4, temperature: 0.7, max_tokens: 256}
diagnose: {locate: [arithmetic, reference], taxonomy: {}}
correct: {per_problem: 1, tries: 2, rollouts: 2}
reformulate: {formats: [choice4, choice10, cloze], samples: 2}
select: {validation: 0.2}

# For `corrigo train demo` and `corrigo loop demo`: a few steps, to show how it works.
train:
  lora: {rank: 8}
  sft: {max_steps: 5, per_device_train_batch_size: 1, gradient_accumulation_steps: 4}
  rl:
    max_steps: 2
    num_generations: 4
    gradient_accumulation_steps: 2
    promote_after: 4
    max_completion_length: 128
evaluate: {samples: 4, branching: 4}
