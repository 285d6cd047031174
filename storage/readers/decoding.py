"""From a file's bytes to its text, whatever the compression and the encoding."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

import pyarrow as pa

from corrigo.storage.readers.rows import MAX_ROW_CHARACTERS

_FOREIGN_WORD = re.compile(rb"[\x80-\xff]{6}")


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """Excel saves accents so, a byte here and there. A whole word of them is another code page."""
    assert isinstance(error, UnicodeDecodeError)
    if error.encoding != "utf-8":
        return "\ufffd", error.end
    if _FOREIGN_WORD.match(error.object, error.start):
        raise error
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("corrigo-windows-1252", _as_windows_1252)


def open_bytes(path: Path) -> IO[bytes]:
    """A file's content, decompressed if its first bytes say that it is compressed."""
    with open(path, "rb") as file:
        magic = file.read(10)
    if magic.startswith(b"\x1f\x8b"):
        return cast(IO[bytes], gzip.open(path))
    if magic.startswith(b"\x28\xb5\x2f\xfd") or magic[1:4] == b"\x2a\x4d\x18":
        return io.BufferedReader(pa.CompressedInputStream(pa.OSFile(str(path)), "zstd"))
    if magic.startswith(b"\xfd7zXZ\x00"):
        return lzma.open(path)
    if magic.startswith(b"BZh") and magic[4:] == b"1AY&SY":
        return bz2.open(path)
    return open(path, "rb")


def open_text(path: Path) -> IO[str]:
    """A file's text, with its line ends as they are."""
    with open_bytes(path) as file:
        encoding = json.detect_encoding(file.read(4))
    return io.TextIOWrapper(open_bytes(path), encoding, "corrigo-windows-1252", newline="")


def lines_of(text: IO[str]) -> Iterator[str]:
    """Lines with their ends. One past the limit is cut just past it, and never held whole."""
    while line := text.readline(MAX_ROW_CHARACTERS + 1):
        rest = line
        while len(rest) > MAX_ROW_CHARACTERS and not rest.endswith(("\n", "\r")):
            rest = text.readline(MAX_ROW_CHARACTERS + 1)
        yield line
