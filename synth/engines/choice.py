"""The engines that a recipe can name."""

from corrigo.synth.engines.local.settings import TransformersSettings

EngineSettings = TransformersSettings
