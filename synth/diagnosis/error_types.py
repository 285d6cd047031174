"""LEMMA's twelve labels for a first wrong step (arXiv 2503.17439)."""

from enum import StrEnum


class ErrorType(StrEnum):
    QUESTION_MISINTERPRETATION = "question_misinterpretation"
    FORMULA_CONFUSION = "formula_confusion"
    CALCULATION = "calculation"
    COUNTING = "counting"
    MISSING_STEP = "missing_step"
    CONCEPT_CONFUSION = "concept_confusion"
    NONSENSICAL_OUTPUT = "nonsensical_output"
    MISCOPIED_GIVEN = "miscopied_given"
    MISCOPIED_RESULT = "miscopied_result"
    UNIT_CONVERSION = "unit_conversion"
    WRONG_OPERATOR = "wrong_operator"
    INVENTED_INFORMATION = "invented_information"
    UNKNOWN = "unknown"


MEANINGS = {
    ErrorType.QUESTION_MISINTERPRETATION: "misreads what the question says or asks for",
    ErrorType.FORMULA_CONFUSION: "uses the wrong formula, or a formula where it does not apply",
    ErrorType.CALCULATION: "sets up the right calculation and gets its result wrong",
    ErrorType.COUNTING: "misses cases, counts some twice, or is off by one",
    ErrorType.MISSING_STEP: "leaves out a step that the solution needs",
    ErrorType.CONCEPT_CONFUSION: "takes one mathematical idea for another",
    ErrorType.NONSENSICAL_OUTPUT: "repeats itself or writes something with no meaning",
    ErrorType.MISCOPIED_GIVEN: "copies a value from the question wrongly",
    ErrorType.MISCOPIED_RESULT: "copies one of its own earlier results wrongly",
    ErrorType.UNIT_CONVERSION: "converts between units wrongly, or not at all",
    ErrorType.WRONG_OPERATOR: "combines the right quantities with the wrong operation",
    ErrorType.INVENTED_INFORMATION: "uses a fact or number that the question does not give",
}

# The types that LEMMA has a teacher imitate.
AUGMENTED = tuple(ErrorType)[:6]
