"""Budgets."""

from corrigo.storage.settings import Settings


class Budget(Settings):
    pass
