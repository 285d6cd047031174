"""Settings of the correct stage."""

from corrigo.storage.settings import Settings


class CorrectSettings(Settings):
    pass
