"""The `vllm` engine: a `vllm serve` of Corrigo's own, reached through the `openai` engine."""
