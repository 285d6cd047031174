"""Small cases for the correction methods, and a way to run one method on one."""

from dataclasses import dataclass

from corrigo.storage.ids import digest
from corrigo.storage.records.attempts import Attempt, Verdict
from corrigo.storage.records.corrections import Correction
from corrigo.storage.records.decisions import Decision
from corrigo.storage.records.diagnoses import Diagnosis
from corrigo.storage.records.problems import Problem
from corrigo.synth.corrections.correcting import correct
from corrigo.synth.corrections.method import Method
from corrigo.synth.corrections.registry import methods_for
from corrigo.synth.corrections.settings import CorrectSettings
from corrigo.synth.steps import split_steps
from corrigo.synth.tasks.maths.answers.commitment import final_answer
from corrigo.synth.tasks.maths.repair.case import MathCase
from tests.support.scripted import make_kit

QUESTION = (
    "A baker fills 12 trays with 7 rolls each, bakes 15 more, and sells 41 rolls. "
    "How many rolls are left?"
)
REFERENCE = (
    "The trays hold 12*7 = <<12*7=84>>84 rolls.\n"
    "With the extra ones there are 84+15 = <<84+15=99>>99 rolls.\n"
    "After the sale 99-41 = <<99-41=58>>58 rolls are left.\n#### 58"
)
FIRST = "There are 12 * 7 = 84 rolls on the trays.\n"
SECOND = "In all there are 84 + 15 = 99 rolls.\n"
LAST = "That leaves 99 - 41 = 58 rolls.\nThe answer is 58."
RIGHT = FIRST + SECOND + LAST
SLIP = (
    FIRST
    + "In all there are 84 + 15 = 89 rolls.\nThat leaves 89 - 41 = 48 rolls.\nThe answer is 48."
)
MISREAD = (
    FIRST
    + "In all there are 84 - 15 = 69 rolls.\nThat leaves 69 - 41 = 28 rolls.\nThe answer is 28."
)


def make_case(
    response=MISREAD,
    step=1,
    *,
    question=QUESTION,
    answer="58",
    reference=REFERENCE,
    siblings=(),
    prompt=None,
    confidence=0.9,
    error_type="unknown",
    **settings,
):
    def attempt(text, verdict):
        return Attempt(
            id=digest(text),
            problem_id="p",
            model="policy",
            sample_index=0,
            prompt=prompt or question,
            response=text,
            steps=split_steps(text),
            answer=final_answer(text),
            verdict=verdict,
        )

    wrong = attempt(response, Verdict.WRONG)
    return MathCase(
        problem=Problem(id="p", question=question, answer=answer, reference=reference, source="t"),
        attempt=wrong,
        diagnosis=Diagnosis(
            attempt_id=wrong.id,
            problem_id="p",
            first_error_step=step,
            locator="test",
            confidence=confidence,
            error_type=error_type,
            explanation="",
        ),
        siblings=tuple(attempt(text, Verdict.CORRECT) for text in siblings),
        settings=CorrectSettings(**settings),
    )


@dataclass
class Result:
    records: list
    kit: object

    @property
    def rows(self):
        return [record for record in self.records if isinstance(record, Correction)]

    @property
    def row(self):
        assert len(self.rows) == 1, [r for r in self.records if isinstance(r, Decision)]
        return self.rows[0]

    @property
    def failed_gates(self):
        return [record.filter for record in self.records if isinstance(record, Decision)]

    def text(self, *kinds):
        return "".join(s.text for s in self.row.segments if not kinds or s.kind in kinds)


async def run(entry, case, policy=None, teacher=None):
    """`entry` is a name from `correct.methods`, a list of them, or a method."""
    kit = make_kit(policy=policy, teacher=teacher)
    models = [role for role in ("policy", "teacher") if getattr(kit, role)]
    entries = [
        (one,) if isinstance(one, Method) else methods_for(one, models, kit.kind)
        for one in (entry if isinstance(entry, list) else [entry])
    ]
    return Result(await correct(kit, case, entries), kit)


def finisher(request):
    """A policy that can finish from 99 rolls, and is wrong from anywhere earlier."""
    return LAST if "99" in request.prefix else "So 84 - 41 = 43 are left.\nThe answer is 43."
