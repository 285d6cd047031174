# Small Python functions on a laptop's CPU, judged by their tests. It needs Linux and bubblewrap.
# To use MBPP instead:
#   problems: {source: "hf://google-research-datasets/mbpp:full", split: train}

problems: {generator: functions, count: 24, seed: 0}

policy:
  engine: transformers
  model: ibm-granite/granite-4.0-350m

task:
  kind: code
  instruction: Reply with only the function, in one ```python block.  # or it explains at length

generate: {samples: 3, temperature: 0.7, max_tokens: 256}
diagnose: {}  # a wrong program's first failing test
correct: {methods: [intervention], per_problem: 2}  # the policy writes it again, seeing that test
select: {validation: 0.2}

# For `corrigo train code`: a few steps, to show how it works.
train:
  lora: {rank: 8}
  sft: {max_steps: 5, per_device_train_batch_size: 1}
  rl: {max_steps: 2, num_generations: 4, per_device_train_batch_size: 1}
