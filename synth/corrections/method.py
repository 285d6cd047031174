"""A correction method: one async function, and the few facts that the stage needs about it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from corrigo.storage.records.corrections import Family
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.proposal import Proposal, Rejected
from corrigo.synth.kit import Kit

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

    def __call__(self, kit: Kit, case: Case, retry: int) -> Awaitable[Outcome]:
        return self.propose(kit, case, retry)


def method(
    family: Family | str,
    *,
    needs: Need | None = None,
    takes: str = DIAGNOSED,
) -> Callable[[Propose], Method]:
    """Make a method of a function, under the function's name."""
    return lambda propose: Method(propose.__name__, Family(family), propose, needs, takes)
