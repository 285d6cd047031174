# Small tasks on files, on a laptop's CPU, judged by their checkers. It needs Linux and bubblewrap.
# To use ClawGym's or Harbor's task folders instead: corrigo build workspace --problems FOLDER

problems: {generator: file_tasks, count: 16, seed: 0}

policy:
  engine: transformers
  model: ibm-granite/granite-4.0-350m

task:
  kind: workspace
  tools: {max_calls: 4}  # real tasks need more calls, and more tokens below

generate: {samples: 3, temperature: 0.7, max_tokens: 256}
diagnose: {}  # the first turn that the files and the outputs show to be wrong
correct: {per_problem: 1, tries: 2}
select: {}
