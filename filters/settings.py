"""Settings of the screen and select stages."""

from corrigo.storage.settings import Settings


class ScreenSettings(Settings):
    pass


class SelectSettings(Settings):
    pass
