# A search agent on a laptop's CPU: a very small model, on generated questions that each need two
# or three of their own passages. For yours: corrigo build search --problems FILE --limit 40

problems: {generator: multihop, count: 20, seed: 0}

policy:
  engine: transformers
  model: ibm-granite/granite-4.0-350m

task:
  kind: search
  # To search a file, add `source: passages.jsonl`. Results are kept short, since a CPU reads
  # hardly faster than it writes.
  passages: {results: 2}
  tools: {max_calls: 4, output_characters: 700}

generate: {samples: 2, temperature: 0.7, max_tokens: 192}
diagnose: {inject: {}}
correct: {per_problem: 1, tries: 2}
reformulate: {formats: [choice4, hint], samples: 2}
select: {per_problem: 1, max_words: 300, easy_share: 0.2}

# For `corrigo train search`: a few steps, to show how it works.
train:
  lora: {rank: 8}
  sft: {max_steps: 5, per_device_train_batch_size: 1}
  rl: {max_steps: 2, num_generations: 4, per_device_train_batch_size: 1}
