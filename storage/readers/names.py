"""The names under which datasets usually keep their questions."""

import functools
import re

QUESTION_NAMES = (
    ("question", "problem", "question_text", "problem_text", "problem_statement"),
    ("query", "input", "prompt", "instruction"),
    ("messages", "conversations", "conversation", "chat", "traj", "trajectory"),
)
"""In ranks. Beside a `question`, a `prompt` is as a rule that question inside a template."""
PROMPT_NAMES = (
    *("responses_create_params.input", "body.messages", "body.input", "body.prompt"),
    *("params.messages", "request.messages", "request.input"),
)
"""Where logs keep a request's prompt: NeMo Gym, batch files and proxies."""
_ANY_QUESTION_NAME = frozenset(name for rank in QUESTION_NAMES for name in rank)


@functools.lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """`Final Answer`, `final-answer` and `finalAnswer` are all `final_answer`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", name)
    return re.sub(r"[\W_]+", "_", words).strip("_").lower()


def names_a_question(name: object) -> bool:
    return isinstance(name, str) and len(name) < 80 and plain_name(name) in _ANY_QUESTION_NAME


def names_a_prompt(column: tuple[str, ...]) -> bool:
    """Whether a column may hold more than the question itself."""
    return plain_name(column[-1]) not in QUESTION_NAMES[0]
