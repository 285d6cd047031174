"""A correction method: one async function, and the few facts that the stage needs about it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from corrigo.storage.records.corrections import Family
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.proposal import Proposal, Rejected
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.trace import HAS_FAILED_CALL

Outcome = Proposal | Rejected | None
"""None means that the method has nothing, or nothing more, to try on this case."""
Propose = Callable[[Kit, Case, int], Awaitable[Outcome]]
"""The last argument counts the method's earlier tries at the case."""

Need = Literal["policy", "teacher", "tools"]
"""`tools` is a policy whose task has tools."""

DIAGNOSED = "attempt.verdict = 'wrong' AND attempt.turns IS NULL AND diagnosis IS NOT NULL"


@dataclass(frozen=True)
class Method:
    name: str
    family: Family
    propose: Propose
    needs: Need | None = None
    """The model without which it cannot run."""
    takes: str = DIAGNOSED
    """Which attempts it is given: SQL over `attempt` and `diagnosis`, a row of each table."""
    asks: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For the dry run: the models that it asks, the one it prefers first, each with its prompts."""
    probed: bool = False
    """Whether rollouts and a control may have to test what it writes."""

    @property
    def needs_diagnosis(self) -> bool:
        return "diagnosis IS NOT NULL" in self.takes

    @property
    def needs_failed_call(self) -> bool:
        return HAS_FAILED_CALL in self.takes

    def __call__(self, kit: Kit, case: Case, retry: int) -> Awaitable[Outcome]:
        return self.propose(kit, case, retry)


def method(
    family: Family | str,
    *,
    needs: Need | None = None,
    takes: str = DIAGNOSED,
    asks: Mapping[str, Sequence[str]] | None = None,
    probed: bool = False,
) -> Callable[[Propose], Method]:
    """Make a method of a function, under the function's name."""
    asked = {needs.replace("tools", "policy"): ()} if asks is None and needs else asks or {}
    return lambda f: Method(f.__name__, Family(family), f, needs, takes, asked, probed)
