"""Settings of the diagnose stage."""

from corrigo.storage.settings import Settings


class DiagnoseSettings(Settings):
    pass
