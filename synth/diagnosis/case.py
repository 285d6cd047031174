"""The released home of `Finding`."""

from corrigo.synth.diagnosis.locator import Finding

__all__ = ["Finding"]
