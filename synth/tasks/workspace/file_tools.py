"""Tools that list, read, write and edit a workspace's files. They run nothing."""

import errno
import os
from dataclasses import replace
from difflib import get_close_matches

from corrigo.storage import folders
from corrigo.storage.folders import File, Files, as_files, resolve

Result = tuple[str, Files]
"""What the model is told, and the files afterwards."""


def list_files(files: Files, root: str) -> Result:
    parents = {name.rpartition("/")[0] for name in files}
    lines = [_entry(name, file) for name, file in files.items() if name not in parents]
    return "\n".join(lines) or "There are no files.", files


def read_file(files: Files, root: str, path: str) -> Result:
    text = _text(files, root, path)
    return text if text.strip() else "The file is empty.", files


def write_file(files: Files, root: str, path: str, content: str) -> Result:
    place = resolve(files, path, root)
    os.fsencode(place)  # It raises for a name that the sandbox could not create.
    old = files.get(place, File())
    if old.is_folder or not place or path.endswith("/"):
        raise _error(errno.EISDIR, path)
    after = as_files({**files, place: replace(old, data=content.encode(errors="replace"))})
    if len(after) > folders.MAX_ENTRIES or folders.size(after) > folders.MAX_BYTES:
        raise _error(errno.ENOSPC, path)
    return f"{'Replaced' if place in files else 'Created'} {path}.", after


def edit_file(files: Files, root: str, path: str, old: str, new: str) -> Result:
    text = _text(files, root, path)
    if "\r\n" in text:  # The model is never shown a carriage return.
        old, new = (part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new))
    if not old or not (count := text.count(old)):
        raise ValueError(f"The text to replace is not in {path}. Read the file to see what is.")
    if count > 1:
        raise ValueError(f"The text to replace is in {path} {count} times. Give more of it.")
    return f"Edited {path}.", write_file(files, root, path, text.replace(old, new))[1]


def _entry(name: str, file: File) -> str:
    return f"{name}/" if file.is_folder else f"{name} -> {file.text}" if file.is_link else name


def _existing(files: Files, root: str, path: str) -> str:
    if (place := resolve(files, path, root)) and place not in files:
        near = get_close_matches(place, files, n=1)
        raise _error(errno.ENOENT, f"{path}. Did you mean {near[0]}?" if near else path)
    return place


def _text(files: Files, root: str, path: str) -> str:
    if not (place := _existing(files, root, path)) or files[place].is_folder:
        raise _error(errno.EISDIR, path)
    if b"\0" in files[place].data or files[place].text.encode() != files[place].data:
        raise ValueError(f"{path} is not UTF-8 text. Use the shell for it.")
    return files[place].text


def _error(code: int, path: str) -> OSError:
    return OSError(code, f"{os.strerror(code)}: {path}")
