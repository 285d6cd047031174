"""Settings of the reformulate stage."""

from corrigo.storage.settings import Settings


class ReformulateSettings(Settings):
    pass
