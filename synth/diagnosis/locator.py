"""What a locator is given, and what it gives back."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.problems import Problem
from corrigo.synth.diagnosis.calibration import UNMEASURED, share_right
from corrigo.synth.diagnosis.error_types import ErrorType
from corrigo.synth.diagnosis.settings import DiagnoseSettings
from corrigo.synth.kit import Kit


@dataclass(frozen=True, kw_only=True)
class WrongAttempt:
    """A wrong attempt, with all that is known of its problem."""

    attempt: Attempt
    problem: Problem
    siblings: tuple[str, ...] = ()
    """Correct attempts at the same problem, where it has no reference."""
    settings: DiagnoseSettings = field(default_factory=DiagnoseSettings)
    suspect: int | None = None
    """The step that the surest of the earlier locators names."""
    suspicion: float = 0.0
    """That locator's confidence."""
    peers: tuple[int, int] = (0, 0)
    """Of the problem's other attempts that were sampled like this one: the correct, and all."""
    record: Mapping[tuple[str, str], tuple[int, int]] = field(default_factory=dict)
    """By locator and kind of evidence: the findings that rollouts bore out, and all tried."""

    @property
    def steps(self) -> tuple[str, ...]:
        return self.attempt.steps

    @property
    def question(self) -> str:
        return self.problem.question

    @property
    def gold(self) -> str:
        return self.problem.answer

    @property
    def reference(self) -> str | None:
        return self.problem.reference


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One locator's view. The fields are those of the `diagnoses` table."""

    step: int
    confidence: float
    explanation: str
    error_type: str = ErrorType.UNKNOWN
    description: str | None = None
    expression: str | None = None
    stated: str | None = None
    expected: str | None = None
    step_values: tuple[float | None, ...] | None = None
    evidence: Mapping[str, object] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        """Of its evidence. Findings of one kind share a record."""
        return str(self.evidence.get("kind", ""))


@dataclass(frozen=True)
class Sign:
    """One piece of evidence against a turn of a trace."""

    turn: int
    kind: str
    error_type: str
    explanation: str
    """It may word a reflection, so it is in the model's voice and gives no solution away."""

    def finding(self, record: Mapping[str, tuple[int, int]], description: str) -> Finding:
        """`record` has, for each kind of evidence, the findings that were right and all made."""
        return Finding(
            step=self.turn,
            confidence=share_right(*record.get(self.kind, (0, 0))) or UNMEASURED,
            explanation=self.explanation,
            error_type=self.error_type,
            description=description,
            evidence={"kind": self.kind},
        )


@dataclass(frozen=True)
class Locator:
    """A way to find the first wrong step, with all that the stage and the dry run ask about it."""

    name: str
    locate: Callable[[Kit, WrongAttempt], Awaitable[Finding | None]]
    """Gives None if it has nothing to say about this attempt."""
    cost: int = 1
    """The cheapest runs first. A rule is 0, and a user's own function 1."""
    needs: Literal["policy", "teacher"] | None = None
    """The model that it asks. Its findings are redone when that model or its sampling changes."""
    calls: Callable[[DiagnoseSettings], float] = lambda _: 0
    """About how many calls one attempt takes."""
    prompts: tuple[str, ...] = ()
    basis: Callable[[DiagnoseSettings], object] = lambda _: None
    """What else decides its findings. It raises `UserError` if it could not run."""
    fits: Callable[[Problem], bool] = lambda _: True
    """Whether it is of use on such a problem."""
    uses_gold: bool = False
    """Whether it measures against the gold, and so finds an error whenever the gold is wrong."""
    is_calibrated: bool = True
    """False if its accuracy depends on the user's model, so that `diagnose.calibrate` sets it."""
    release: Callable[[], Any] = lambda: None
    """Frees what it has loaded."""
