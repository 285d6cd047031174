"""What differs from the version that this one was built on."""

from corrigo.report.version import Row, Version
from corrigo.storage.errors import CorrigoError
from corrigo.storage.history import versions
from corrigo.storage.history.comparison import compare


def gather(version: Version) -> Row | None:
    store, parent = version.store, version.manifest.parent
    if parent is None:
        return None
    try:
        changes = compare(store, versions.resolve(store, f"v{parent}"), version.manifest)
    except CorrigoError:
        # `gc` may have deleted the parent, which is no reason to have no report.
        changes = None
    return {"before": f"v{parent}", "manifest": version.manifest, "changes": changes}
