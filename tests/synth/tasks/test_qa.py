import pytest

from corrigo.storage.records.problems import Problem
from corrigo.synth.tasks.trace import as_turns, split_inline
from corrigo.synth.verifier import Verifier


@pytest.mark.parametrize(
    ("question", "gold", "answer", "verdict"),
    [
        ("", "lady of lake", "The Lady of the Lake", "correct"),
        ("", "annemarie voss", "Anne-Marie Voss", "correct"),
        ("", "4 may 1911", "May 4th, 1911", "correct"),
        ("", "40 ft", "forty feet", "correct"),
        ("", "no", "No, Brenhaven is smaller.", "correct"),
        ("", "Ida Mary Voss", "Ida M. Voss", "correct"),
        ("Which river is it?", "Orla River", "the Orla", "correct"),
        ("Who is older, Ida Voss or Tom Hale?", "Ida Mary Voss", "Ida Voss", "correct"),
        ("Who was the sixth?", "John Quincy Adams", "John Adams", "undecided"),
        ("Which city is it?", "Mexico City", "Mexico", "undecided"),
        ("Which river is it?", "Orla River", "river", "undecided"),
        ("", "vitamin", "vitamin A", "undecided"),
        ("", "15 million", "1.5 million", "undecided"),
        ("", "Orla", "Orla or Wend", "undecided"),
        ("", "United States", "US Navy", "undecided"),
        ("", "86 ft", "26 m", "undecided"),
        ("", "1/2", "1-2", "undecided"),
        ("", "1914-1918", "1914–1918", "correct"),
        ("", "A-", "A", "undecided"),
        ("", "AB-", "ab-", "correct"),
        ("", "∞", "∞", "correct"),
        ("", "∞", "...", "no_answer"),
        ("", "$5 million", "€5 million", "undecided"),
        ("How many?\nA. <5\nB. >5", "A", ">5", "wrong"),
        ("", "4 May 1911", "1911", "undecided"),
        ("", "4 May 1911", "5 May 1911", "wrong"),
        ("", "1 2", "12", "wrong"),
        ("", "28 km", "27 km", "wrong"),
        ("", "no", "Yes, it is.", "wrong"),
        ("Which empire came before?", "Parthian Empire", "Sasanian Empire", "wrong"),
        ("Is Orla Mill or Wend Mill older?", "Orla Mill", "Wend Mill", "wrong"),
    ],
)
def test_only_another_spelling_of_the_gold_is_correct(question, gold, answer, verdict):
    problem = Problem(id="", question=question, answer=gold, source="")
    assert Verifier("qa").check(problem, f"Action: finish[{answer}]").verdict == verdict


@pytest.mark.parametrize(
    ("ending", "verdict"),
    [
        ("Thought: It is the Wend.\nAction: finish[Wend]", "wrong"),
        ("Thought: Once more.\nAction: search[Orla]", "no_answer"),
        ("Thought: I give up.\nAction: finish[]", "no_answer"),
        ("Final Answer: Orla", "correct"),
    ],
)
def test_an_agent_is_judged_by_its_own_last_word(ending, verdict):
    log = f"Thought: Look it up.\nAction: search[Orla]\nObservation: The answer is Orla.\n{ending}"
    assert Verifier("qa").check("Orla", log, as_turns(split_inline(log))).verdict == verdict


@pytest.mark.parametrize("gold", ["B", "(b)", "Orla", "B. Orla"])
def test_an_option_is_the_same_by_its_letter_and_by_its_text(gold):
    question = "Which river is it?\nA. Wend\nB. Orla\nC. Ilder"
    problem, verifier = Problem(id="", question=question, answer=gold, source=""), Verifier("qa")
    verdicts = [
        verifier.check(problem, f"Answer: {answer}").verdict
        for answer in ("B", "Orla", "(B) Orla", "A", "Wend")
    ]
    assert verdicts == ["correct"] * 3 + ["wrong"] * 2
