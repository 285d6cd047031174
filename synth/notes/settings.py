"""Settings of the notes stage."""

from pydantic import Field

from corrigo.storage.settings import Settings


class NotesSettings(Settings):
    """How lessons are drawn from mistakes, tried, and shown to the policy."""

    proposals: int = Field(4, ge=0)
    """The most new notes that one build tries. The commonest mistakes go first."""
    trial_problems: int = Field(128, ge=1)
    """The problems that judge new notes and give none. They are at most a third of all."""
    confidence: float = Field(0.8, ge=0.5, lt=1)
    """How sure it must be that a note helps on those. At 0.5, any gain will do."""
    share: float = Field(1, ge=0, le=1)
    """The share of the problems that are also tried with notes."""
    samples: int = Field(2, ge=1)
    """Guided attempts at each of those."""
    top: int = Field(3, ge=1)
    """The most notes in a prompt."""
    min_similarity: float = Field(0.2, ge=-1, le=1)
    """The least cosine between a question and a note that it is shown."""
    rivalry: float = Field(0.8, gt=0, le=1)
    """The cosine between two notes at which they compete for one place."""
