"""A corpus's versions: numbered manifests, each created only if absent, and tags for them."""

import json
import re

from corrigo.storage.errors import UserError, did_you_mean
from corrigo.storage.manifest import Manifest, parse_manifest
from corrigo.storage.store import Store

_MANIFEST = re.compile(r"versions/v(\d+)\.json")
_NUMBER = re.compile(r"v(\d+)")
_TAG = re.compile(r"[A-Za-z][A-Za-z0-9_.-]{0,99}")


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


def existing_numbers(store: Store) -> list[int]:
    """The version numbers of a corpus that the user takes to exist."""
    if numbers := version_numbers(store):
        return numbers
    raise UserError(
        f"There is no corpus at {store}. Run `corrigo build`, or name one with --corpus."
    )


def resolve(store: Store, name: str = "latest") -> Manifest:
    """The version that a user means by `v3`, a tag or `latest`."""
    numbers = existing_numbers(store)
    if name == "latest" and (manifest := latest(store)):
        return manifest
    match = _NUMBER.fullmatch(name)
    number = int(match[1]) if match else tags(store).get(name)
    if number is None or number not in numbers:
        raise UserError(f"The corpus at {store} has no version `{name}`. `corrigo log` lists them.")
    return read_version(store, number)


def tags(store: Store) -> dict[str, int]:
    """The version number of each tag. A tag is a file, `tags/<name>.json`, that holds it."""
    paths = (file.path for file in store.list("tags") if file.path.endswith(".json"))
    return {
        path[len("tags/") : -len(".json")]: json.loads(store.read(path))["version"]
        for path in paths
    }


def check_tag_name(name: str) -> None:
    if not _TAG.fullmatch(name) or name.lower() == "latest" or _NUMBER.fullmatch(name.lower()):
        raise UserError(
            f"`{name}` cannot be a tag. Start with a letter, use letters, digits and `_.-`, "
            "and avoid `latest` and names like `v3`."
        )


def set_tag(store: Store, name: str, number: int) -> None:
    check_tag_name(name)
    store.write(f"tags/{name}.json", json.dumps({"version": number}).encode())


def delete_tag(store: Store, name: str) -> None:
    if name not in (known := tags(store)):
        raise UserError(f"The corpus at {store} has no tag `{name}`. {did_you_mean(name, known)}")
    store.delete(f"tags/{name}.json")
