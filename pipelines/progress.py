"""How a build tells whoever is watching what it is doing."""

from collections.abc import Callable


class Progress:
    """Says nothing. The command line and the flows each put their own in its place."""

    def start(self, stage: str, total: int | None, tokens: Callable[[], int] | None = None) -> None:
        """Work begins on `total` items. `tokens` gives the count generated so far."""

    def advance(self, items: int = 1) -> None:
        """So many more items are done."""

    def finish(self) -> None:
        """The work that was last started is over."""

    def note(self, message: str) -> None:
        """Something worth knowing, such as the column mapping that was chosen."""

    def warn(self, message: str) -> None:
        """Something that may need the user's attention."""
