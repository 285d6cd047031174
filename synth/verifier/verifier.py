"""The verifier."""

from dataclasses import dataclass
from fractions import Fraction

from corrigo.storage.journal import Journal
from corrigo.storage.records.attempts import Verdict
from corrigo.synth.verifier.commitment import final_answer
from corrigo.synth.verifier.settings import VerifySettings


@dataclass(frozen=True, slots=True)
class Ruling:
    verdict: Verdict
    answer: str | None
    by: str | None


class Verifier:
    def __init__(
        self,
        name: str = "math",
        settings: VerifySettings | None = None,
        journal: Journal | None = None,
    ) -> None:
        self.name = f"{name}@0"

    def check(self, gold: str, response: str) -> Ruling:
        answer = final_answer(response)
        if answer is None:
            return Ruling(Verdict.NO_ANSWER, None, None)
        verdicts = {True: Verdict.CORRECT, False: Verdict.WRONG, None: Verdict.UNDECIDED}
        return Ruling(verdicts[self.equal(gold, answer)], answer, "exact")

    async def acheck(self, gold: str, response: str) -> Ruling:
        return self.check(gold, response)

    def equal(self, gold: str, answer: str) -> bool | None:
        try:
            return Fraction(gold.replace(",", "")) == Fraction(answer.replace(",", ""))
        except (ValueError, ZeroDivisionError):
            return gold.strip() == answer.strip() or None

    async def aequal(self, gold: str, answer: str) -> bool | None:
        return self.equal(gold, answer)

    def close(self) -> None:
        """Stop the workers."""
