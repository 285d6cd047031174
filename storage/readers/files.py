"""Tell a file's format from what it holds, and read it. Its name only breaks ties."""

import re
from collections.abc import Iterator
from pathlib import Path

from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.readers.columnar import read_arrow, read_parquet
from corrigo.storage.readers.decoding import lines_of, open_bytes, open_text
from corrigo.storage.readers.delimited import read_delimited
from corrigo.storage.readers.grids import HEAD_ROWS
from corrigo.storage.readers.json_documents import read_json_document
from corrigo.storage.readers.json_lines import read_json_lines
from corrigo.storage.readers.names import names_a_question
from corrigo.storage.readers.rows import BadRow, Row
from corrigo.storage.readers.splits import Wanted
from corrigo.storage.readers.workbooks import read_workbook

_REFUSED = {
    b"\xd0\xcf\x11\xe0": "is an old or password-protected Excel file. Save it as xlsx or CSV",
    b"version https://git-lfs": "is a Git LFS pointer, not the data. Run `git lfs pull`",
    b"<!doctype html": "is a web page. Download the raw file",
    b"<html": "is a web page. Download the raw file",
    b"%pdf": "is a PDF. Save its problems as JSONL or CSV",
}
_HEAD_CHARACTERS = 1 << 16
_GRID_SUFFIXES = {".csv", ".tsv", ".tab"}
_LINES_SUFFIXES = {".jsonl", ".ndjson"}


def read_file(path: Path, wanted: Wanted) -> Iterator[Row | BadRow]:
    try:
        yield from _read(path, wanted)
    except (CorrigoError, MemoryError):
        raise
    except UnicodeDecodeError:
        raise UserError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
        ) from None
    except PermissionError:
        raise UserError(f"{path} may not be read. Check its permissions.") from None
    except Exception as error:  # Each of zlib, zip, XML and Arrow reports damage in its own way.
        raise UserError(
            f"{path} is damaged or cut short ({error}). Copy or save it again."
        ) from error


def _read(path: Path, wanted: Wanted) -> Iterator[Row | BadRow]:
    with open_bytes(path) as file:
        start = file.read(512)
    for magic, fault in _REFUSED.items():
        if start.lstrip().lower().startswith(magic):
            raise UserError(f"{path} {fault}.")
    if start[257:262] == b"ustar" or (start.startswith(b"PK\x03\x04") and path.suffix == ".zip"):
        raise UserError(f"{path} is an archive. Unpack it, and name the folder.")
    if start.startswith(b"PAR1"):
        yield from (Row(*row) for row in enumerate(read_parquet(path), 1))
    elif start.startswith((b"ARROW1", b"\xff\xff\xff\xff")):
        yield from (Row(*row) for row in enumerate(read_arrow(path), 1))
    elif start.startswith(b"PK\x03\x04"):
        yield from read_workbook(path, wanted)
    else:
        yield from _read_text(path, wanted)


def _read_text(path: Path, wanted: Wanted) -> Iterator[Row | BadRow]:
    with open_text(path) as text:
        head = text.read(_HEAD_CHARACTERS)
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    lines = [line for line in re.split("[\r\n]+", head.lstrip("\ufeff")) if line.strip()]
    with open_text(path) as text:
        if _is_json_lines(lines[:HEAD_ROWS], bool(suffixes & _LINES_SUFFIXES)):
            yield from read_json_lines(lines_of(text))
        elif re.match(r'\s*(?:\{\s*["}]|\[\s*[{\]])', head) or ".json" in suffixes:
            yield from read_json_document(text, str(path), wanted.split)
        elif suffixes & _GRID_SUFFIXES or _has_header(lines[:HEAD_ROWS]):
            yield from read_delimited(lines_of(text), head)
        else:
            for number, line in enumerate(lines_of(text), 1):
                if line.strip():
                    yield Row(number, {"text": line.strip()})


def _is_json_lines(lines: list[str], named_so: bool) -> bool:
    if not lines:
        return True
    first = lines[0].strip()
    if first.endswith(("{", "[")) and len(first) < 80 and not (named_so and len(first) > 1):
        return False
    if first.startswith("[") and '"role"' not in first[:80]:
        return False
    whole = sum(bool(re.match(r'\s*\[?\{\s*".*\}\]?\s*$', line)) for line in lines)
    indented = len(lines) > 1 and lines[1].lstrip().startswith('"') and first.endswith(",")
    return (named_so and not indented) or (len(lines) > 1 and whole >= len(lines) / 2)


def _has_header(lines: list[str]) -> bool:
    """Whether a file of no telling name is a table, and not one text a line."""
    cells = (cell for line in lines for cell in re.split("[,\t;|]", line))
    return all("\t" in line for line in lines) or any(map(names_a_question, cells))
