"""A corpus's versions: numbered manifests, each created only if absent, and tags for them."""

import json
import re

from corrigo.storage.errors import CorrigoError, UserError, did_you_mean
from corrigo.storage.history.manifest import Manifest, parse_manifest
from corrigo.storage.ownership import TAG, is_own
from corrigo.storage.stores.store import Store

MEND_TAG = "Set it again with `corrigo tag {0} VERSION`, or use `corrigo tag {0} --delete`."
_NUMBER = re.compile(r"v(\d+)")


def manifest_path(number: int) -> str:
    return f"versions/v{number}.json"


def version_numbers(store: Store) -> list[int]:
    return sorted(int(name[1:]) for name in _names_in(store, "versions"))


def highest_issued(store: Store) -> int:
    """The highest number that a version has ever had, though its manifest may since be lost."""
    issued = (int(name[1:]) for name in _names_in(store, "issued"))
    return max([0, *issued, *filter(None, tags(store).values()), *version_numbers(store)])


def lost_number(store: Store) -> int | None:
    """The newest version, if its manifest is gone. `gc` never removes that one."""
    highest = highest_issued(store)
    return highest if highest and not store.exists(manifest_path(highest)) else None


def create_version(store: Store, manifest: Manifest) -> bool:
    """False if its number has been taken."""
    data = manifest.model_dump_json(indent=1).encode()
    if not store.create(manifest_path(manifest.number), data):
        return False
    store.write(f"issued/{manifest.name}", b"")
    return True


def read_version(store: Store, number: int) -> Manifest:
    path = manifest_path(number)
    manifest = parse_manifest(store.read(path), store.url(path))
    if manifest.number != number:
        raise CorrigoError(f"The manifest {store.url(path)} is damaged: it is {manifest.name}'s.")
    return manifest


def latest(store: Store) -> Manifest | None:
    """The highest version that passed its checks, and is no arm of a comparison."""
    manifests = (read_version(store, number) for number in reversed(version_numbers(store)))
    return next((manifest for manifest in manifests if manifest.can_be_latest), None)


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
    if not match and (fault := broken_tags(store).get(name)):
        raise UserError(f"The tag `{name}` is broken: {fault}. {MEND_TAG.format(name)}")
    number = int(match[1]) if match else tags(store).get(name)
    if number is None or number not in numbers:
        raise UserError(f"The corpus at {store} has no version `{name}`. `corrigo log` lists them.")
    return read_version(store, number)


def tags(store: Store) -> dict[str, int | None]:
    """The version number of each tag, from `tags/<name>.json`. None if that file is damaged."""
    return {name: _tagged(store.read(f"tags/{name}.json")) for name in _names_in(store, "tags")}


def broken_tags(store: Store) -> dict[str, str]:
    """What is wrong with each tag that leads to no version."""
    tagged, numbers = tags(store), version_numbers(store)
    return {
        name: f"it names v{number}, which is missing" if number else f"tags/{name}.json is damaged"
        for name, number in tagged.items()
        if number not in numbers
    }


def check_tag_name(name: str) -> None:
    if not re.fullmatch(TAG, name) or name.lower() == "latest" or _NUMBER.fullmatch(name.lower()):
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


def _names_in(store: Store, folder: str) -> list[str]:
    """The names of Corrigo's files in a folder, without `.json`. Stray files are passed over."""
    paths = (file.path for file in store.list(folder) if is_own(file.path))
    return [path.removeprefix(f"{folder}/").removesuffix(".json") for path in paths]


def _tagged(data: bytes) -> int | None:
    try:
        number = json.loads(data)["version"]
    except (ValueError, KeyError, TypeError):
        return None
    return number if isinstance(number, int) and number > 0 else None
