"""From a file's bytes to its text, whatever the compression and the encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

import pyarrow as pa

from corrigo.storage.errors import UserError
from corrigo.storage.readers.rows import MAX_ROW_CHARACTERS

HEAD_BYTES = 1 << 16
# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_FALLBACK = "corrigo-windows-1252"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# A file may be plain ASCII for gigabytes before its first accent, so each byte decides for itself.
codecs.register_error(_FALLBACK, _as_windows_1252)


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
        encoding = _encoding(file.read(HEAD_BYTES), path)
    errors = _FALLBACK if encoding == "utf-8-sig" else "replace"
    return io.TextIOWrapper(open_bytes(path), encoding, errors, newline="")


def lines_of(text: IO[str]) -> Iterator[str]:
    """Lines with their ends. One past the limit is cut just past it, and never held whole."""
    while line := text.readline(MAX_ROW_CHARACTERS + 1):
        rest = line
        while len(rest) > MAX_ROW_CHARACTERS and not rest.endswith(("\n", "\r")):
            rest = text.readline(MAX_ROW_CHARACTERS + 1)
        yield line


def _encoding(head: bytes, path: Path) -> str:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) < len(head) / 20:
        return "utf-16-be" if even > odd else "utf-16-le"
    if len(re.findall(rb"[\x00-\x06\x0e-\x19]", head)) > 8 + len(head) / 50:
        raise UserError(f"{path} is not a text file. Save it as JSONL, CSV, Parquet or xlsx.")
    # Western text has an accent here and there. Other code pages give long runs of stray bytes.
    stray = re.findall("[\udc80-\udcff]+", head.decode("utf-8", "surrogateescape"))
    if sum(len(run) for run in stray if len(run) > 2) > 4 + sum(map(len, stray)) / 2:
        raise UserError(f"{path} is not in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return "utf-8-sig"
