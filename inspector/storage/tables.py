"""Rows from CSV, TSV, Excel, JSON, JSON Lines and Parquet files, each knowing where it stood. Text stays text."""

import ast
import csv
import io
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, Self

from inspector.errors import InspectorError, first_line
from inspector.storage.files import require_size
from inspector.storage.text import decode_file
from inspector.storage.workbooks import Fractional, read_sheets

MAX_MB = 500
MAX_ROWS = 1_000_000
MAX_TITLE_ROWS = 50
SEPARATORS = ",;\t|"
SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".json", ".jsonl", ".ndjson", ".parquet")
DECIMAL_POINT = "Excel's numbers are written with a decimal point. Format a cell as Text to keep it as typed."
DECIMAL_COMMA = DECIMAL_POINT.replace("point", "comma")
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""

type Cells = tuple[str, Sequence[Any]]  # a place and what stands there


@dataclass(frozen=True)
class Row:
    fields: dict[str, Any]  # by `column_name`
    place: str  # such as "quiz.csv, line 7"
    origin: str  # the file's path, or the hub's configuration and split
    notes: tuple[str, ...] = ()  # what was guessed in reading its file, such as the encoding
    sheet: str = ""  # of a workbook

    def error(self, problem: str) -> InspectorError:
        return InspectorError(f"{self.place}: {problem}")

    @property
    def columns(self) -> str:
        """For a refusal to end with."""
        return _columns_found(self.fields)

    def with_decimal_commas(self) -> Self:
        """The row as German Excel shows it."""
        commas = {name: cell.replace(".", ",") for name, cell in self.fields.items() if isinstance(cell, Fractional)}
        notes = tuple(DECIMAL_COMMA if note == DECIMAL_POINT else note for note in self.notes)
        return replace(self, fields=self.fields | commas, notes=notes)

    def text(self, name: str) -> str:
        return self.as_text(self.fields.get(name))

    def typed(self, value: Any) -> str:
        """A cell that a person typed or pasted, without the spaces that came along unseen."""
        return self.as_text(value).replace("\xa0", " ").strip()

    def as_text(self, value: Any) -> str:
        if isinstance(value, InspectorError):  # a cell that cannot be read matters only if it is used
            raise value
        if isinstance(value, dict | list):
            raise self.error("it has a list or an object where text should be.")
        if value is None:
            return ""
        text = json.dumps(value) if isinstance(value, bool) else str(value)
        if re.search("[\ud800-\udfff]", text):
            raise self.error("it holds half of a character.")
        if "\0" in text:
            raise self.error("it holds a null character, so the file may be damaged.")
        return unicodedata.normalize("NFC", text.replace("\r\n", "\n"))


@dataclass(frozen=True)
class Header:
    """How to know a table's header among the rows above it."""

    matches: Callable[[list[str]], bool]
    expected: str  # for the message if there is none
    implied: tuple[str, ...] = ()  # the columns of a file that has no header by design


def literal(cell: Any) -> Any:
    """The list or object that pandas or JSON wrote into a cell as text. Any other cell stays as it is."""
    if isinstance(cell, str) and re.fullmatch(r"(?s)\s*(\[\s*(['\"].*)?]|\{\s*['\"].*})\s*", cell):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if re.fullmatch(rf"\s*\[{_QUOTED}(\s+{_QUOTED})+]\s*", cell):  # NumPy writes no commas
                return [ast.literal_eval(text) for text in re.findall(_QUOTED, cell)]
            return ast.literal_eval(cell.strip())
    return cell


def some_of(names: Iterable[str], most: int = 8) -> str:
    """A list for a message, which stays short however many there are."""
    listed = list(names)
    shown = ", ".join(listed[:most])
    return f"{shown} and {len(listed) - most:,} more" if len(listed) > most else shown


def _columns_found(names: Iterable[object]) -> str:
    shown = [f"“{str(name).strip()[:40]}”" for name in names if not _is_blank(name)]
    return f"The columns found are {some_of(shown, 20)}." if shown else "No columns were found."


def column_name(text: object) -> str:
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFC", str(text or "")).casefold()).strip("_")


def spellings(names: str) -> tuple[str, ...]:
    """Column names, each also without its underscores, as `column_name` gives NewAnswer."""
    return tuple(dict.fromkeys(spelt for name in names.split() for spelt in (name, name.replace("_", ""))))


def as_row(record: Any, place: str, origin: str, notes: tuple[str, ...] = ()) -> Row:
    if not isinstance(record, dict):
        raise InspectorError(f"{place}: it is not an object with named fields.")
    return Row({column_name(name): value for name, value in record.items()}, place, origin, notes)


def read_rows(path: Path, header: Header) -> Iterator[Row]:
    require_size(path, MAX_MB)
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv", ".txt"):
        return _delimited(path, header)
    if suffix in (".xlsx", ".xlsm"):
        return _workbook(path, header)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return _json(path, header)
    if suffix == ".parquet":
        return read_parquet(path)
    raise InspectorError(f"{path.name} is not a kind of table that can be read. Save it as {', '.join(SUFFIXES)}.")


def _is_blank(cell: Any) -> bool:
    return cell is None or not str(cell).strip()


def _header_at(lines: Iterable[Cells], header: Header) -> tuple[int, list[str]] | None:
    for index, (_, cells) in enumerate(islice(lines, MAX_TITLE_ROWS)):
        if header.matches(names := [column_name(cell) for cell in cells]):
            return index + 1, names
    return None


def _no_header(path: Path, header: Header, lines: Iterable[Cells]) -> InspectorError:
    """The first of the fullest lines is taken for what was meant as the header."""
    fullest = max(([cell for cell in cells if not _is_blank(cell)] for _, cells in lines), key=len, default=[])
    return InspectorError(f"{path.name} has no header row with {header.expected}. {_columns_found(fullest)}")


def _under(names: Sequence[str], lines: Iterable[Cells], path: Path, notes: tuple[str, ...]) -> Iterator[Row]:
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise InspectorError(f"{path.name} has two columns named “{twice}”. Rename or remove one.")
    for place, cells in lines:
        if all(map(_is_blank, cells)) or (len(cells) == len(names) and list(map(column_name, cells)) == list(names)):
            continue
        if not all(map(_is_blank, cells[len(names) :])):
            raise InspectorError(f"{place}: it has more cells than the header. Put quotes around text with separators.")
        yield Row(dict(zip(names, cells, strict=False)), place, str(path), notes)


def _broken_cell(written: str, separator: str) -> int | None:
    """The first cell of a line that seems to end at a comma of its own text, as in `Yes, he sings.,Yes he sing.`

    Such a comma has a space after it, where the line's true separators have none.
    """
    if separator not in ",;" or f"{separator} " not in written:
        return None
    cells = re.sub(r'"[^"]*"', '"', written).split(separator)  # a quoted cell shrinks to one quote
    if not any(cell[:1].strip() for cell in cells[1:]):
        return None
    for index, (cell, following) in enumerate(pairwise(cells)):
        if separator == ";" and " " not in following.strip():  # in prose, more than a word follows a semicolon
            continue
        if cell.strip() not in ("", '"') and following.startswith(" ") and following.strip() not in ("", '"'):
            return index
    return None


@dataclass(frozen=True)
class _Delimited:
    """One way to cut a file's lines into cells."""

    name: str
    text: list[str]  # by line
    separator: str
    padded: bool = True  # spaces after a separator are dropped
    strict: bool = False
    quote: str | None = '"'

    def lines(self, may_shift: bool = False) -> Iterator[Cells]:
        """With `may_shift`, the cells that a stray separator may have moved are errors."""
        reader = csv.reader(
            self.text, delimiter=self.separator, skipinitialspace=self.padded, strict=self.strict, quotechar=self.quote
        )
        done = 0
        try:
            for cells in reader:
                place = f"{self.name}, line {done + 1}"
                broken = _broken_cell("".join(self.text[done : reader.line_num]), self.separator) if may_shift else None
                yield place, cells if broken is None else self._doubted(cells, broken, place)
                done = reader.line_num
        except csv.Error as error:
            raise InspectorError(
                f"{self.name}, line {done + 1}: a cell is too long, or its quotes do not pair up. "
                "Put the whole cell in quotes, and double the quotes inside it."
            ) from error

    def _doubted(self, cells: list[str], broken: int, place: str) -> list[Any]:
        joined = f"{self.separator} ".join(cells[broken : broken + 2])
        doubt = InspectorError(
            f"{place}: “{joined[:80]}” could be one cell or two. Put quotes around it if it is one, "
            f"or remove the space after “{self.separator}”."
        )
        return [*cells[:broken], *(doubt if cell else cell for cell in cells[broken:])]

    def checked(self) -> Self:
        """Read to the end first, and strictly, because one stray quote would swallow the rows after it."""
        checked = replace(self, strict=True)
        try:
            filled = sum(any(cells) for _, cells in islice(checked.lines(), 3 * MAX_ROWS))
        except InspectorError:
            if self.separator != "\t":
                raise
            checked = replace(self, quote=None)  # in plain TSV, quotes are text
            filled = len(self.text)
        if filled > MAX_ROWS + MAX_TITLE_ROWS:
            raise InspectorError(f"{self.name} has more than the limit of {MAX_ROWS:,} rows.")
        return checked


def _short_rows(names: Sequence[str], lines: Iterable[Cells]) -> tuple[str, ...]:
    """Nothing says which cell such a row lacks, so the guess is shown."""
    width = max(index for index, name in enumerate(names, 1) if name)
    short = [place for place, cells in lines if len(cells) < width and not all(map(_is_blank, cells))]
    if not short:
        return ()
    return (f"Rows with fewer cells than the header, whose last columns were taken as empty: {some_of(short, 3)}.",)


def _delimited(path: Path, header: Header) -> Iterator[Row]:
    text, notes = decode_file(path, MAX_MB)
    by_line = list(io.StringIO(text))
    readings = [_Delimited(path.name, by_line, separator) for separator in SEPARATORS]
    for reading in readings:
        if not _header_at(reading.lines(), header):
            continue
        table = reading.checked()
        if found := _header_at(table.lines(), header):
            start, names = found
            notes += _short_rows(names, islice(table.lines(), start, None))
            # Where the last column may be left out, a row with one separator too many still fits under the header.
            lines = table.lines(may_shift=header.matches(names[:-1]))
            return _under(names, islice(lines, start, None), path, notes)
    for reading in readings if header.implied else ():
        if any(len(cells) == len(header.implied) for _, cells in islice(reading.lines(), 1)):
            return _under(header.implied, replace(reading, padded=False).checked().lines(), path, notes)
    raise _no_header(path, header, (line for reading in readings for line in islice(reading.lines(), MAX_TITLE_ROWS)))


def _workbook(path: Path, header: Header) -> Iterator[Row]:
    sheets = read_sheets(path)
    tables = []
    left_out = []
    for sheet in sheets:
        if sheet.visible and (found := _header_at(sheet.lines, header)):
            start, names = found
            tables.append((sheet.title, sheet.lines[start:], names))
        elif any(not _is_blank(cell) for _, cells in sheet.lines for cell in cells):
            left_out.append(sheet.title)
    if not tables:
        raise _no_header(path, header, (line for sheet in sheets for line in sheet.lines[:MAX_TITLE_ROWS]))
    notes: tuple[str, ...] = ()
    if left_out:
        notes = (f"Sheets of {path.name} that are hidden or lack the header were left out: {some_of(left_out)}.",)
    for title, lines, names in tables:
        for row in _under(names, ((place, cells[: len(names)]) for place, cells in lines), path, notes):
            if any(isinstance(cell, Fractional) for cell in row.fields.values()):
                row = replace(row, notes=(*notes, DECIMAL_POINT))
            yield replace(row, sheet=title)


def _unwrapped(value: Any, header: Header) -> Any:
    """The records in an object such as {"data": [...]}. An object that is itself a record stays as it is."""
    if not isinstance(value, dict) or header.matches(list(map(column_name, value))):
        return value
    lists = [field for field in value.values() if isinstance(field, list) and field]
    tables = [field for field in lists if isinstance(field[0], dict)]
    # Pairs beside another list are incomplete without it, as a relation's samples are without its templates.
    if len(tables) == 1 and (len(lists) == 1 or len(tables[0][0]) > 2):
        return tables[0]
    return value


def _json(path: Path, header: Header) -> Iterator[Row]:
    """A list of objects, an object around one such list, or one object after another."""
    text, notes = decode_file(path, MAX_MB)
    decoder = json.JSONDecoder(parse_float=str, parse_int=str)
    filled = re.compile(r"\S")
    position = 0
    line = 1
    while found := filled.search(text, position):
        start = found.start()
        is_first = position == 0
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            raise InspectorError(
                f"{path.name}, line {getattr(error, 'lineno', line)}: it is not valid JSON."
            ) from error
        if is_first and not filled.search(text, position):
            value = _unwrapped(value, header)
        if isinstance(value, list):
            for number, record in enumerate(value, 1):
                yield as_row(record, f"{path.name}, item {number}", str(path), notes)
        else:
            yield as_row(value, f"{path.name}, line {line}", str(path), notes)
        line += text.count("\n", start, position)


def read_parquet(path: Path) -> Iterator[Row]:
    from pyarrow import ArrowException, parquet

    try:
        records = (record for batch in parquet.ParquetFile(path).iter_batches() for record in batch.to_pylist())
        yield from (as_row(record, f"{path.name}, row {at}", str(path)) for at, record in enumerate(records, 1))
    except (ArrowException, OSError, ValueError) as error:
        raise InspectorError(f"{path.name} cannot be read as Parquet. ({first_line(error)})") from error
