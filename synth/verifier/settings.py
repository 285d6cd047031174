"""Settings of the verifier."""

from corrigo.storage.settings import Settings


class VerifySettings(Settings):
    pass
