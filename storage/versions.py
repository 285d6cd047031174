"""A corpus's versions: numbered manifests, each created only if absent."""

import re

from corrigo.storage.errors import UserError
from corrigo.storage.manifest import Manifest, parse_manifest
from corrigo.storage.store import Store

_MANIFEST = re.compile(r"versions/v(\d+)\.json")


def manifest_path(number: int) -> str:
    return f"versions/v{number}.json"


def version_numbers(store: Store) -> list[int]:
    matches = (_MANIFEST.fullmatch(file.path) for file in store.list("versions"))
    return sorted(int(match[1]) for match in matches if match)


def read_version(store: Store, number: int) -> Manifest:
    path = manifest_path(number)
    return parse_manifest(store.read(path), store.url(path))


def latest(store: Store) -> Manifest | None:
    """The highest version that passed its checks."""
    manifests = (read_version(store, number) for number in reversed(version_numbers(store)))
    return next((manifest for manifest in manifests if manifest.passed), None)


def resolve(store: Store, name: str = "latest") -> Manifest:
    """The version that a user means by `v3` or `latest`."""
    numbers = version_numbers(store)
    if not numbers:
        raise UserError(
            f"There is no corpus at {store}. Run `corrigo build`, or name one with --corpus."
        )
    if name == "latest" and (manifest := latest(store)):
        return manifest
    if (match := re.fullmatch(r"v(\d+)", name)) and int(match[1]) in numbers:
        return read_version(store, int(match[1]))
    raise UserError(f"The corpus at {store} has no version `{name}`. `corrigo log` lists them.")
