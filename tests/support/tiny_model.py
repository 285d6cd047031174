"""A tiny model with random weights, made on the spot, that loads like any chat model."""

from corrigo.pipelines.gpu_check.tiny_models import CHATML, tiny_model, tiny_tokenizer

__all__ = ["CHATML", "tiny_model", "tiny_tokenizer"]
