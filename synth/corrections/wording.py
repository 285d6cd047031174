"""Text that Corrigo writes itself: varied from row to row, and the same in every build."""

from collections.abc import Sequence
from itertools import count

from corrigo.storage.ids import digest
from corrigo.synth.corrections.case import Case
from corrigo.synth.kit import Kit


def worded(kit: Kit, case: Case, template: str, /, **values: object) -> str:
    """Render a template to one line. Its `pick` chooses among wordings by the attempt's id."""
    turn = count()

    def pick(options: Sequence[str]) -> str:
        return options[int(digest(case.attempt.id, template, next(turn)), 16) % len(options)]

    return " ".join(kit.prompts.render(template, pick=pick, **values).split())
