"""An empty Prefect database in the user's cache. Migrating one is most of a server's start."""

import sqlite3
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path

from corrigo.storage.local_files import cache_folder, written_whole


def copy_blank(database: Path) -> bool:
    """False if none has been kept, or it is damaged. The server then makes its own."""
    try:
        database.write_bytes(_kept().read_bytes())
        with closing(sqlite3.connect(database)) as copy:
            (health,) = copy.execute("PRAGMA quick_check").fetchone()
            if health == "ok" and copy.execute("SELECT * FROM alembic_version").fetchone():
                return True
    except (OSError, sqlite3.Error):
        pass
    database.unlink(missing_ok=True)
    return False


def keep_blank(database: Path) -> None:
    """Call this once the server has started, and before any run is reported to it."""
    with (
        suppress(OSError, sqlite3.Error),
        written_whole(_kept()) as partial,
        closing(sqlite3.connect(database)) as source,
    ):
        source.execute("VACUUM INTO ?", [str(partial)])


def _kept() -> Path:
    return cache_folder() / f"prefect-{version('prefect')}.db"
