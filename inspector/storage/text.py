"""Users' text files. This is the one place where their bytes become text."""

from inspector import lazy

__lazy_modules__ = lazy.EVERYTHING

import math
import re
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from inspector.errors import InspectorError
from inspector.storage.files import require_size

# In order of preference where several fit: left to itself, the library takes some valid UTF-8 for something else.
ENCODINGS = {"ascii": "UTF-8", "utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252", "utf_16_le": "UTF-16"}
MAX_CHAOS = 0.8  # by the library's measure. Other alphabets taken for Windows-1252 are above it, and terse tables below
MAX_CONTROL_CODES = 0.05  # of the characters. UTF-16 is often valid UTF-8 too, but then full of them
BYTES_PER_CHARACTER = 4  # at most
_FORMATTED = (".rtf", ".html", ".htm", ".xhtml", ".xml", ".pdf", ".doc", ".docx", ".odt")
_MARKUP = re.compile(r"\s*(\{\\rtf|<!doctype html|<html|<!--|<\?xml|%PDF-)", re.IGNORECASE)
_CONTROL_CODES = [chr(code) for code in range(0x1B) if chr(code) not in "\t\n\v\f\r"]


class Text(NamedTuple):
    content: str
    notes: tuple[str, ...]  # names its encoding, unless that is UTF-8


def _first_bytes(path: Path, count: int) -> bytes:
    """At least `count` bytes, ending between two characters whichever of the encodings they are in."""
    with path.open("rb") as file:
        content = bytearray(file.read(count))
        # Go on past UTF-8's continuation bytes and the second halves of UTF-16's pairs.
        while (pair := file.read(2)) and (0x80 <= pair[0] <= 0xBF or any(0xDC <= byte <= 0xDF for byte in pair)):
            content += pair
    return bytes(content)


def _is_text(match: charset_normalizer.CharsetMatch) -> bool:
    """Valid UTF-8 is text however odd it looks."""
    text = str(match)
    is_orderly = ENCODINGS[match.encoding] == "UTF-8" or match.chaos < MAX_CHAOS
    return is_orderly and sum(map(text.count, _CONTROL_CODES)) <= MAX_CONTROL_CODES * len(text)


def _refuse_damaged_utf8(path: Path, content: bytes) -> None:
    """One stray byte must not make Windows-1252 of a file whose other letters are UTF-8: they would all be garbled."""
    text = content.decode(errors="replace")
    damaged = text.count("\ufffd")
    whole = len(text) - len(text.encode("ascii", errors="ignore")) - damaged
    if whole > damaged:
        line = text.count("\n", 0, text.index("\ufffd")) + 1
        raise InspectorError(f"{path.name} is UTF-8 with a damaged character in line {line:,}. Mend or remove it.")


def _formatted(path: Path) -> InspectorError:
    return InspectorError(f"{path.name} holds formatting or markup, not only text. Save it as plain text (.txt).")


def decode_file(path: Path, limit_mb: int, characters: int = -1) -> Text:
    """A plain text file's content, or its first `characters`. Every line ends in a line feed."""
    require_size(path, limit_mb)
    if path.suffix.lower() in _FORMATTED:
        raise _formatted(path)
    try:
        content = path.read_bytes() if characters < 0 else _first_bytes(path, BYTES_PER_CHARACTER * (characters + 1))
    except OSError as error:
        raise InspectorError(f"Cannot read {path}: {error.strerror}.") from error
    matches = charset_normalizer.from_bytes(
        content, cp_isolation=list(ENCODINGS), threshold=math.inf, preemptive_behaviour=False
    )
    match = min(filter(_is_text, matches), key=lambda match: list(ENCODINGS).index(match.encoding), default=None)
    if match is None:
        raise InspectorError(f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    if match.encoding == "cp1252":
        _refuse_damaged_utf8(path, content)
    text = str(match).replace("\r\n", "\n").replace("\r", "\n")
    if _MARKUP.match(text):
        raise _formatted(path)
    encoding = ENCODINGS[match.encoding]
    notes = () if encoding == "UTF-8" else (f"{path.name} was read as {encoding}.",)
    return Text(text if characters < 0 else text[:characters], notes)


def read_text(path: Path, limit_mb: int, characters: int = -1) -> str:
    """The text alone, for a caller that has nowhere to show a note."""
    return decode_file(path, limit_mb, characters).content
