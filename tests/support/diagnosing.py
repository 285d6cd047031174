"""A small problem, and wrong attempts at it, for the tests of the locators."""

from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.problems import Problem
from corrigo.synth.diagnosis.locator import WrongAttempt
from corrigo.synth.diagnosis.settings import DiagnoseSettings
from corrigo.synth.tasks.maths.answers.commitment import final_answer

QUESTION = "A baker makes 12 trays of 7 rolls and sells 30 rolls. How many rolls are left?"
REFERENCE = "The baker makes 12 * 7 = 84 rolls.\nThat leaves 84 - 30 = 54 rolls."


def make_case(*steps, question=QUESTION, gold="54", reference=REFERENCE, **settings):
    response = "\n".join(steps)
    attempt = Attempt(
        id="a",
        problem_id="p",
        model="m",
        sample_index=0,
        prompt=question,
        response=response,
        steps=steps,
        answer=final_answer(response),
    )
    return WrongAttempt(
        attempt=attempt,
        problem=Problem(id="p", question=question, answer=gold, reference=reference, source="t"),
        settings=DiagnoseSettings(**settings),
    )
