# A Corrigo recipe. A stage runs when its section is present, and {} takes its defaults.
# Relative paths count from this file. docs/recipes.md lists every key.

# A file, a glob, a folder, a list of them, or hf://owner/name. Columns are found by name.
problems: train.jsonl
limit: 20  # remove this once a first build looks right

# Rollouts made elsewhere. With these, `policy` and `generate` are optional.
# attempts: rollouts.jsonl

# The model whose mistakes become data. This one runs on a CPU.
policy: {engine: transformers, model: ibm-granite/granite-4.0-350m}
# On a GPU host:  {engine: vllm, model: Qwen/Qwen3-4B}
# On any server:  {engine: openai, model: NAME, base_url: "http://127.0.0.1:8000/v1", revision: step-0}

# A stronger model can judge steps and write repairs. Every stage also works without one.
# teacher: {engine: vllm, model: Qwen/Qwen3-32B}

# The prompt that generation and exports share. Use `boxed` for a model that can follow it.
task: {answer_format: free}

screen:
  dedup: true
  decontaminate: []  # your evaluation sets, such as [test.jsonl]

generate: {samples: 4, temperature: 0.7, max_tokens: 512}

diagnose:
  locate: [arithmetic, reference]  # for word problems, with no model. For others, add rollout

# Most of a build's tokens go here, and these settings are for a CPU. With a GPU, write `correct: {}`.
correct:
  methods: [reflection, intervention, rollback]
  per_problem: 1
  tries: 2
  rollouts: 2

# Easier forms of the problems that the policy never solves, for RL.
reformulate:
  formats: [choice4, choice10, cloze]
  samples: 2  # these measure each form. With a GPU, take 8

select:
  validation: 0.2  # the default, 0.05, suits thousands of problems
  # render: reflection  # train on the wrong step's reflection too, not only on the clean path
  # size: 20000  # a cap on the training examples

# For `corrigo train`. A key that is not Corrigo's goes to TRL.
train:
  lora: {rank: 16}  # without this, all weights are trained
  sft: {num_train_epochs: 1}
  # rl: {max_steps: 200}  # GRPO from the SFT checkpoint. It wants a GPU

# evaluate: {problems: test.jsonl}  # by default, the validation split
