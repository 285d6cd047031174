"""Choose among a dataset's splits, or a workbook's sheets."""

from collections.abc import Sequence
from dataclasses import dataclass

from corrigo.storage.errors import UserError, did_you_mean


@dataclass(frozen=True, slots=True)
class Wanted:
    split: str | None = None
    """The split that the user named."""
    usual: str = "train"
    """The one to take from several, if they named none."""

    def among(self, names: Sequence[str], where: str, noun: str = "split") -> str:
        if self.split is not None:
            if self.split in names:
                return self.split
            raise UserError(
                f"{where} has no {noun} `{self.split}`. {did_you_mean(self.split, names)}"
            )
        if len(names) == 1:
            return names[0]
        for name in names:
            if name.lower() == self.usual:
                return name
        raise UserError(
            f"{where} has several {noun}s: {', '.join(names)}. "
            f"Name one with `{{source: {where}, split: NAME}}`."
        )
