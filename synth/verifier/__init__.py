"""Judge a response: one verifier for builds, rewards and evaluation."""

from corrigo.synth.tasks.kind import Ruling
from corrigo.synth.verifier.verifier import Verifier

__all__ = ["Ruling", "Verifier"]
