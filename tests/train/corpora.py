"""Small corpora, committed straight from records."""

from corrigo.storage.draft import Draft
from corrigo.storage.history import versions
from corrigo.storage.history.commit import commit
from corrigo.storage.records.attempts import Attempt, Verdict
from corrigo.storage.records.corrections import Correction, Family
from corrigo.storage.records.decisions import Placement
from corrigo.storage.records.diagnoses import Diagnosis
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Kind, Origin, Role, Segment
from corrigo.storage.records.variants import Variant
from corrigo.synth.tasks.task import Task
from corrigo.synth.tasks.trace import Exchange, as_turns, inline_reply

GOOD, WRONG = "Tom has 3 apples.\n\n", "There are 3 + 4 = 8 apples.\n\n"
WAIT, FIX = "Wait, that step is wrong. ", "There are 3 + 4 = 7 apples.\n\n"
ANSWER = "The answer is \\boxed{7}."
FAILED = "```python\napples\n```\n```output\nNameError: no apples\n```\n"


def segment(text, train=True, kind=Kind.CONTINUATION, role=Role.ASSISTANT):
    return Segment(text=text, role=role, kind=kind, origin=Origin.POLICY, train=train)


def question(number):
    return f"Tom has 3 apples and buys 4 more on day {number}. How many has he?"


def correction(number, method, *segments, family=None, finished=True):
    return Correction(
        id=f"{method}{number}",
        attempt_id=f"wrong{number}",
        problem_id=f"p{number}",
        family=Family(family or method),
        method=method,
        prompt=Task().prompt(question(number)),
        segments=segments,
        finished=finished,
        error_step=1,
        replaced=WRONG,
    )


def problem(number, split="train"):
    """A problem with a right attempt, a wrong one, and a correction of each family."""
    shared = {
        "problem_id": f"p{number}",
        "model": "tiny",
        "prompt": Task().prompt(question(number)),
    }
    right, wrong = (GOOD, FIX, ANSWER), (GOOD, WRONG, ANSWER.replace("7", "8"))
    fix, answer = segment(FIX, kind=Kind.FIX), segment(ANSWER)
    prefix = segment(GOOD, False, Kind.PREFIX)
    error = segment(WRONG, False, Kind.ERROR)
    return [
        Problem(id=f"p{number}", question=question(number), answer="7", source="made up"),
        Placement(problem_id=f"p{number}", family_id="apples", split=split, sft=True, rl=True),
        *(
            Attempt(
                id=f"{verdict}{number}",
                sample_index=index,
                response="".join(steps),
                steps=steps,
                verdict=verdict,
                **shared,
            )
            for index, (verdict, steps) in enumerate(
                [(Verdict.CORRECT, right), (Verdict.WRONG, wrong)]
            )
        ),
        Diagnosis(
            attempt_id=f"wrong{number}",
            problem_id=f"p{number}",
            first_error_step=1,
            locator="arithmetic",
            confidence=1.0,
            error_type="calculation",
            explanation="3 + 4 is 7.",
        ),
        correction(
            number, "reflection", prefix, error, segment(WAIT, kind=Kind.REFLECTION), fix, answer
        ),
        correction(number, "intervention", segment(GOOD, kind=Kind.PREFIX), fix, finished=False),
        correction(number, "rollback", prefix, fix, answer),
    ]


def stumble(number):
    """An attempt that gives up after a failed call."""
    failed = Exchange("```python\napples\n```\n", (inline_reply("NameError: no apples"),))
    return Attempt(
        id=f"stumble{number}",
        problem_id=f"p{number}",
        model="tiny",
        sample_index=2,
        prompt=Task().prompt(question(number)),
        response=FAILED + "Sorry.",
        turns=as_turns([failed, Exchange("Sorry.")]),
        verdict=Verdict.NO_ANSWER,
    )


def ladder(number):
    """Three rungs, starting on the middle one."""
    return [
        Variant(
            id=f"{format}{number}",
            problem_id=f"p{number}",
            format=format,
            rung=rung,
            start=rung == 1,
            prompt=f"As {format}: {question(number)}",
            answer="7",
        )
        for rung, format in enumerate(["choice4", "cloze", "open"])
    ]


def add_version(store, records, recipe=None, inputs=(), models=None):
    draft = Draft(store, versions.latest(store))
    draft.add(records)
    return commit(draft, recipe=recipe or {}, inputs=inputs, models=models or {}, usage={})
