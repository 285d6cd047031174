"""Where an attempt first went wrong, and how."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from corrigo.storage.records.table import Json, added, table

# Any element of a stored list may be null, so the schema needs only the plain type.
if TYPE_CHECKING:
    Score = float | None
else:
    Score = float


@table("diagnoses", key="attempt_id")
@dataclass(frozen=True, slots=True, kw_only=True)
class Diagnosis:
    """The first wrong step of a wrong attempt. One that no locator could place has no row."""

    attempt_id: Annotated[str, "The attempt"]
    problem_id: Annotated[str, "Its problem"]
    first_error_step: Annotated[int, "Index into the attempt's `steps`, from 0"]
    locator: Annotated[str, "The locator whose finding won"]
    confidence: Annotated[float, "The estimated chance that the step is the right one"]
    trusted: Annotated[
        bool | None,
        "Whether its evidence is right four times in five, or rollouts confirm it. If false, it "
        "only says where to try again from. Null in rows of corpus format 1",
    ] = added()
    error_type: Annotated[str, "One of the task kind's error types, or unknown"]
    explanation: Annotated[str, "The evidence in words"]
    description: Annotated[
        str | None, "The mistake in general words, with no story or numbers. Clusters group these"
    ] = None
    expression: Annotated[str | None, "The calculation at fault, as the step writes it"] = None
    stated: Annotated[str | None, "The value that the step gives or uses"] = None
    expected: Annotated[str | None, "The value that it should have been, where that is known"] = (
        None
    )
    step_values: Annotated[
        tuple[Score, ...] | None,
        "For each step, the success rate of rollouts from it (null if none were made), its "
        "score from a reward model, or the likelihood of the gold against the attempt's answer",
    ] = None
    evidence: Annotated[Json, "What else the locator found"] = Json("{}")


@table("locator_trials", key="id")
@dataclass(frozen=True, slots=True, kw_only=True)
class LocatorTrial:
    """One locator on one attempt of the sample that `diagnose.calibrate` draws."""

    id: Annotated[str, "A hash of the attempt and the locator"]
    attempt_id: Annotated[str, "The attempt"]
    problem_id: Annotated[str, "Its problem"]
    locator: Annotated[str, "The locator"]
    kind: Annotated[str, "The kind of its evidence, or empty"]
    step: Annotated[int | None, "The step that it names. Null if it abstains"]
    fall: Annotated[int | None, "The step that rollouts name. Null if none of them succeeds"]
    is_sure: Annotated[bool, "Whether rollouts confirm that fall"]
    prompt_tokens: Annotated[int, "What it read"]
    completion_tokens: Annotated[int, "What it generated"]


@table("error_clusters", key="id")
@dataclass(frozen=True, slots=True, kw_only=True)
class ErrorCluster:
    """A kind of mistake found in the data. Its id and name stay the same in later versions."""

    id: Annotated[int, "Counted from 1, in the order in which clusters were opened"]
    name: Annotated[str, "What its mistakes have in common"]
    examples: Annotated[tuple[str, ...], "Its commonest descriptions when it was opened"]
    centroid: Annotated[tuple[float, ...], "The unit vector at its centre"]
    min_similarity: Annotated[float, "How near to the centre a later error must be to join"]
    embedder: Annotated[str, "Fingerprint of the embedding model behind the centroid"]


@table("error_members", key="attempt_id")
@dataclass(frozen=True, slots=True, kw_only=True)
class ErrorMember:
    """The cluster of a diagnosed attempt. An error that fits none yet has no row."""

    attempt_id: Annotated[str, "The attempt"]
    problem_id: Annotated[str, "Its problem"]
    cluster_id: Annotated[int, "The `id` in `error_clusters`"]
    description: Annotated[str, "The text that was embedded"]
    similarity: Annotated[float, "Its cosine similarity to the cluster's centre"]
