"""What a locator is given, and what it gives back."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from corrigo.storage.records.attempts import Attempt
from corrigo.synth.diagnosis.error_types import ErrorType
from corrigo.synth.diagnosis.settings import DiagnoseSettings
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.maths.working import Working, read_working


@dataclass(frozen=True, kw_only=True)
class WrongAttempt:
    """A wrong attempt, with all that is known of its problem."""

    attempt: Attempt
    question: str
    gold: str
    reference: str | None = None
    siblings: tuple[str, ...] = ()
    """Correct attempts at the same problem, where it has no reference."""
    settings: DiagnoseSettings = field(default_factory=DiagnoseSettings)
    suspect: int | None = None
    """The step that the surest of the earlier locators names."""

    @property
    def steps(self) -> tuple[str, ...]:
        return self.attempt.steps

    @cached_property
    def working(self) -> Working:
        return read_working(self.question, self.steps)


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One locator's view. The fields are those of the `diagnoses` table."""

    step: int
    confidence: float
    explanation: str
    error_type: ErrorType = ErrorType.UNKNOWN
    description: str | None = None
    expression: str | None = None
    stated: str | None = None
    expected: str | None = None
    step_values: tuple[float | None, ...] | None = None
    evidence: Mapping[str, object] = field(default_factory=dict)


Locator = Callable[[Kit, WrongAttempt], Awaitable[Finding | None]]
"""Gives None if it has nothing to say about this attempt."""
