QUESTION = "A baker makes 12 trays of 7 rolls and sells 30 rolls. How many rolls are left?"
REFERENCE = "The baker makes 12 * 7 = 84 rolls.\nThat leaves 84 - 30 = 54 rolls."
SLIP = "He makes 12 * 7 = 74 rolls.\nHe keeps 74 - 30 = 44 rolls.\nThe answer is 44."
WRONG_OPERATOR = "He makes 12 * 7 = 84 rolls.\nHe keeps 84 + 30 = 114 rolls.\nThe answer is 114."
RIGHT = "He makes 12 * 7 = 84 rolls.\nHe keeps 84 - 30 = 54 rolls.\nThe answer is 54."


def recipe(builder, responses, *, gold="54", solution=REFERENCE, name="a.jsonl", **diagnose):
    row = {"question": QUESTION, "answer": gold} | ({"solution": solution} if solution else {})
    attempts = builder.write(name, [row | {"response": response} for response in responses])
    return {"attempts": attempts, "diagnose": diagnose}


def test_wrong_attempts_are_diagnosed_with_no_model(builder):
    builder.build(recipe(builder, [SLIP, WRONG_OPERATOR, RIGHT]))
    slip, operator = builder.sql("FROM diagnoses ORDER BY first_error_step")
    assert (slip["first_error_step"], slip["locator"]) == (0, "arithmetic")
    assert slip["explanation"] == "12 × 7 is 84, not 74."
    assert (slip["expression"], slip["stated"], slip["expected"]) == ("12 * 7", "74", "84")
    assert (operator["first_error_step"], operator["locator"]) == (1, "reference")
