# Small tasks on files, on a laptop's CPU, judged by their checkers. It needs Linux and bubblewrap.
# To use ClawGym's or Harbor's task folders instead: corrigo build workspace --problems FOLDER

problems: {generator: file_tasks, count: 16, seed: 0}

policy:
  engine: transformers
  model: ibm-granite/granite-4.0-350m

task:
  kind: workspace
  tools: {max_calls: 4}  # real tasks need more calls, and more tokens below
  # A model this small seldom thinks of the shell. With a larger one, remove these two keys.
  instruction: Call shell with the command.
  system: |-
    You work on files with the shell tool, one command at a time. Useful commands:
    mv a.txt b.txt
    cp a.txt b.txt
    grep WORD a.log > b.txt
    grep -c WORD a.log > b.txt
    tail -n 5 a.log > b.txt
    echo 'a new line' >> a.csv
    sed -i 's/old/new/' a.py

generate: {samples: 2, temperature: 0.7, max_tokens: 200}
diagnose: {}  # the first turn that the files and the outputs show to be wrong
correct: {per_problem: 1, tries: 2}
select: {}

# For `corrigo train workspace`: a few steps, to show how it works.
train:
  lora: {rank: 8}
  sft: {max_steps: 5, per_device_train_batch_size: 1}
  rl: {max_steps: 2, num_generations: 4, per_device_train_batch_size: 1}
