# A first build on a laptop's CPU: a very small model on generated word problems, with no teacher.
# To use your own questions instead: corrigo build demo --problems FILE --limit 40

problems: {generator: word_problems, count: 39, seed: 0}

policy:
  engine: transformers
  model: HuggingFaceTB/SmolLM2-360M-Instruct

task:
  answer_format: free  # this model rarely boxes an answer, even when asked

screen: {dedup: true}
generate: {samples: 4, temperature: 0.7, max_tokens: 256}
diagnose: {locate: [arithmetic, reference]}
correct: {methods: [reflection, intervention, rollback]}
reformulate: {formats: [choice4, choice10, cloze], samples: 4}
select: {}
