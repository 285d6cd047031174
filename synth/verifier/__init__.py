"""Judge a response against a gold answer: one verifier for builds, rewards and evaluation."""

from corrigo.synth.tasks.maths.answers.commitment import final_answer
from corrigo.synth.tasks.maths.answers.golds import gold_fault
from corrigo.synth.verifier.verifier import Ruling, Verifier

__all__ = ["Ruling", "Verifier", "final_answer", "gold_fault"]
