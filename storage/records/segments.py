"""The segment: the one shape in which every method hands over its text."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated


class Role(StrEnum):
    SYSTEM = "system"
    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"


class Kind(StrEnum):
    PREFIX = "prefix"
    ERROR = "error"
    REFLECTION = "reflection"
    FIX = "fix"
    CONTINUATION = "continuation"
    TOOL_OUTPUT = "tool_output"


class Origin(StrEnum):
    POLICY = "policy"
    TEACHER = "teacher"
    REFERENCE = "reference"
    TEMPLATE = "template"
    TOOL = "tool"


@dataclass(frozen=True, slots=True, kw_only=True)
class Segment:
    """A stretch of what follows the prompt. Neighbours with one role join, as is, into a turn."""

    text: Annotated[str, "The text, with its own leading and trailing space"]
    role: Annotated[Role, "The chat role of its turn"] = Role.ASSISTANT
    kind: Annotated[Kind, "prefix, error, reflection, fix, continuation or tool_output"]
    origin: Annotated[Origin, "policy, teacher, reference, template or tool"]
    train: Annotated[bool, "Whether its tokens get a loss"]
