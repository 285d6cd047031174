"""How a recipe names its input files."""

from corrigo.storage.settings import Location, Settings

Sources = Location


class ImportSettings(Settings):
    pass
