"""Settings of the correct stage."""

from pydantic import Field

from corrigo.storage.settings import Settings


class CorrectSettings(Settings):
    """Which corrections are made, and how much each may cost."""

    methods: tuple[str, ...] = Field(("reflection", "intervention", "rollback"), min_length=1)
    """Each entry gives an attempt at most one correction. An entry is a method, your own
    `module:function`, or a family: its methods that the recipe's models allow, cheapest first
    until one holds."""
    stop_at_first: bool = False
    """Try the entries of `methods` in order, and stop at the first that corrects the attempt."""
    per_problem: int = Field(4, ge=1)
    """The most attempts to correct for one problem. The surest diagnoses go first."""
    tries: int = Field(3, ge=1)
    """The most proposals that one method may make for one attempt."""
    rollouts: int = Field(4, ge=1)
    """Continuations that test a lone replacement step, and as many again for its control."""
    train_on_error: bool = False
    """Give the wrong step a loss too, as the LEMMA paper does. `select.render` then defaults to
    `reflection`, which shows that step."""
