"""A folder's contents as a value. Nothing that a model made is ever unpacked on the host."""

import base64
import errno
import posixpath
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

PLAIN, PROGRAM = stat.S_IFREG | 0o644, stat.S_IFREG | 0o755
FOLDER, LINK = stat.S_IFDIR | 0o755, stat.S_IFLNK | 0o777
MAX_BYTES, MAX_ENTRIES = 16 << 20, 4096
"""Of one folder. It is stored with its problem, and laid out afresh for each command."""
_LINKS_FOLLOWED = 40


@dataclass(frozen=True, slots=True)
class File:
    data: bytes = b""
    """Its contents, or where a link points."""
    mode: int = PLAIN

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def is_regular(self) -> bool:
        return stat.S_ISREG(self.mode)


Files = Mapping[str, File]
"""By relative path. The folders above an entry are entries too."""
Contents = Mapping[str, str | bytes | File]


def as_files(contents: Contents) -> dict[str, File]:
    """Raises ValueError for a path that leaves the folder or runs through a file."""
    files = {}
    for name, given in contents.items():
        path = PurePosixPath(name)
        if path.is_absolute() or not path.parts or ".." in path.parts or "\0" in name:
            raise ValueError(f"the path {name!r} is not inside the folder")
        if any(len(part.encode(errors="replace")) > 255 for part in path.parts) or len(name) > 1000:
            raise ValueError(f"the path {name[:40]!r}... is too long")
        data = given.encode(errors="replace") if isinstance(given, str) else given
        files[str(path)] = data if isinstance(data, File) else File(data)
    for name in list(files):
        for parent in PurePosixPath(name).parents[:-1]:
            if not files.setdefault(str(parent), File(mode=FOLDER)).is_folder:
                raise ValueError(f"the path {name!r} runs through a file or a link")
    return dict(sorted(files.items()))


def size(files: Files) -> int:
    return sum(len(file.data) for file in files.values())


def resolve(files: Files, path: str, root: str) -> str:
    """The entry that a path names once links are followed, for files that lie at `root`.

    It is "" for the folder itself. Raises OSError for a path that goes outside, even for a while.
    """
    outside = PermissionError(errno.EACCES, f"{path} is outside the workspace")
    place: list[str] = []
    pending: list[str] = []
    target: str | None = path
    for _ in range(_LINKS_FOLLOWED):
        if target is None:
            return "/".join(place)
        if posixpath.isabs(target):
            if not f"{target}/".startswith(f"{root}/"):
                raise outside
            place, target = [], target.removeprefix(root)
        pending[:0], target = [part for part in target.split("/") if part not in ("", ".")], None
        while pending and target is None:
            if (part := pending.pop(0)) == "..":
                if not place:
                    raise outside
                place.pop()
            elif (file := files.get("/".join([*place, part]))) and file.is_link:
                target = file.data.decode(errors="surrogateescape")
            else:
                place.append(part)
    raise OSError(errno.ELOOP, f"{path} leads through too many links")


def to_json(files: Files) -> dict[str, Any]:
    """A plain text file is its text, so that SQL can read it. Any other is an object."""
    return {name: _to_json(file) for name, file in files.items()}


def from_json(entries: Mapping[str, Any]) -> dict[str, File]:
    return {
        name: File(entry.encode(errors="replace"))
        if isinstance(entry, str)
        else File(base64.b64decode(entry["base64"]), entry.get("mode", PLAIN))
        for name, entry in entries.items()
    }


def save(files: Files, folder: Path) -> None:
    """Write a task's own files into a new folder."""
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o755)
    for name, file in as_files(files).items():
        if file.is_link:
            (folder / name).symlink_to(file.text)
            continue
        if file.is_folder:
            (folder / name).mkdir()
        else:
            (folder / name).write_bytes(file.data)
        (folder / name).chmod(0o755 if file.is_folder else file.mode & 0o777)


def _to_json(file: File) -> Any:
    if file.mode == PLAIN and b"\0" not in file.data and file.text.encode() == file.data:
        return file.text
    return {"base64": base64.b64encode(file.data).decode(), "mode": file.mode}
