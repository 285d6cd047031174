"""Settings of the verifier."""

from pydantic import Field

from corrigo.storage.settings import Settings


class VerifySettings(Settings):
    """Limits on symbolic comparison, and who rules when it fails."""

    seconds: float = Field(5.0, gt=0)
    """How long one symbolic comparison may compute before it is stopped as `undecided`."""
    memory_mb: int = Field(1024, ge=64)
    """How much memory one symbolic comparison may take before it is stopped as `undecided`."""
    workers: int | None = Field(None, ge=1)
    """The most worker processes. They start only when needed. By default one a core, up to 8."""
    teacher: bool = False
    """Whether the teacher rules on `undecided` attempts, recorded as `ruled_by = 'teacher'`."""
