"""A build's own accounts: what it spent, what failed, and what it need not do again."""

from dataclasses import dataclass
from typing import Annotated

from corrigo.storage.records.table import table


@table("usage", bookkeeping=True)
@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    """Model calls by build, stage and model, for this version and those before it."""

    build: Annotated[str, "The build's id, as in the version's manifest"]
    stage: Annotated[str, "The stage"]
    model: Annotated[str, "The model's name"]
    calls: Annotated[int, "Completions that the model made"]
    prompt_tokens: Annotated[int, "Tokens in their prompts"]
    completion_tokens: Annotated[int, "Tokens generated"]
    reused_calls: Annotated[int, "Completions taken from the journal"]
    reused_tokens: Annotated[int, "Generated tokens in those"]
    cost: Annotated[float | None, "The calls' cost at the recipe's prices, if it gives any"] = None


@table("failures")
@dataclass(frozen=True, slots=True, kw_only=True)
class Failure:
    """A request that failed for good. The next build tries it again."""

    stage: Annotated[str, "The stage"]
    subject_id: Annotated[str, "The problem or attempt being worked on"]
    problem_id: Annotated[str | None, "Its problem. Null for work on the bank of notes"]
    cause: Annotated[str, "What went wrong"]


@table("ledger", bookkeeping=True)
@dataclass(frozen=True, slots=True, kw_only=True)
class Done:
    """Work that a stage has finished, so that the next build can skip it."""

    stage: Annotated[str, "The stage"]
    subject_id: Annotated[str, "The problem or attempt"]
    problem_id: Annotated[str | None, "Its problem. Null for work on the bank of notes"]
    basis: Annotated[str, "Hash of the settings and inputs that the work rests on"]
