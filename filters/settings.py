"""Settings of the screen and select stages."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from corrigo.storage.settings import Location, Settings

DEFAULT_BAND = (0.05, 0.95)
DEFAULT_HESITATIONS = 5
Render = Literal["path", "reflection"]


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


class ScreenSettings(Settings):
    """Which problems are worth sampling. What the corpus already holds wins over a newcomer."""

    dedup: bool = True
    """Drop problems that repeat another: the same question, numbers and gold."""
    near: float = Field(0.7, gt=0, le=1)
    """The overlap of word triples, by MinHash, at which two such problems are duplicates."""
    semantic: float | None = Field(0.85, gt=0, le=1)
    """The cosine at which they are. With `null`, dedup needs no embedding model."""
    family_cap: int | None = Field(None, ge=1)
    """The most problems to keep that share a template. There is no cap unless you set one."""
    decontaminate: Annotated[tuple[Location, ...], BeforeValidator(_listed)] = ()
    """Evaluation sets: files, globs or `hf://owner/name`. They need no answers."""
    contamination: float = Field(0.5, gt=0, le=1)
    """The score at which a problem counts as an evaluation question. Lower drops more."""


class SelectSettings(Settings):
    """What is trained on. It is chosen afresh over the whole corpus in each build."""

    render: Render = "path"
    """`path` shows a correction without its wrong step and reflection. `reflection` shows those
    too, and keeps every correction, with any reference or template text."""
    size: int | None = Field(None, ge=1)
    """The most rows that `sft` may hold, validation rows included."""
    tokens: int | None = Field(None, ge=1)
    """The most tokens that it may hold, prompts included. They are estimated from characters."""
    topic: str | None = Field(None, min_length=1)
    """The key in the problems' `meta` whose values get equal shares of a budget. The default is
    the first there of `topic`, `subject`, `domain`, `category` and `type`."""
    model: str | None = None
    """Whose pass rates say how hard a problem is. The default is the recipe's policy."""
    rl_band: tuple[float, float] = DEFAULT_BAND
    """The lowest and highest pass rate of a problem in `rl`. A harder one needs a ladder or an
    intervention."""
    sft_from: float | None = Field(None, ge=0, le=1)
    """DeReason's split: problems with this pass rate or more go only to `sft`, and harder ones in
    `rl` go only there. Without it a problem can be in both."""
    easy_share: float = Field(1.0, ge=0, le=1)
    """The share of always-solved problems that keep their plain solutions. SimpleDeepSearcher
    keeps 0.2."""
    per_problem: int = Field(4, ge=0)
    """Plain solutions to keep for a problem, as varied as they come. Corrections fill the places
    that they leave. With 0, all corrections are kept and nothing else."""
    pairs: int | None = Field(None, ge=0)
    """Pairs of a right and a wrong sample to add to `preferences` for a problem. By default one,
    and only in mathematics, where a wrong sample gives its answer with no working."""
    max_hesitations: int | None = Field(DEFAULT_HESITATIONS, ge=0)
    """Words such as "wait" that an example may have in each 500. Reflections are exempt, and
    unless you change this, so is a model that thinks."""
    max_repetition: float = Field(0.6, ge=0, le=1)
    """The share of a segment's word triples that may be repeats."""
    max_surprise: float | None = Field(None, gt=0)
    """Drop a correction whose loss a token, under the policy, is over so many times that of the
    policy's own right samples."""
    max_words: int | None = Field(None, ge=1)
    """The most words in a trained segment."""
    where: str | None = Field(None, min_length=1)
    """Your own test of each `sft` row: an SQL condition, or `module:function`."""
    rl_where: str | None = Field(None, min_length=1)
    """The same for each problem in `rl`."""
    validation: float = Field(0.05, ge=0, lt=1)
    """The share of families that is held out."""
    seed: int = 0
    """Another seed holds out other families and keeps other easy problems."""

    @field_validator("rl_band")
    @classmethod
    def _is_a_range_of_rates(cls, band: tuple[float, float]) -> tuple[float, float]:
        if not 0 <= band[0] <= band[1] <= 1:
            raise ValueError("give two pass rates from 0 to 1, the lower first, as in [0.1, 0.9]")
        return band
