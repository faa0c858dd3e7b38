"""Rows from CSV, TSV, Excel, JSON, JSON Lines and Parquet files, each knowing where it stood. Text stays text."""

import ast
import csv
import io
import json
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from inspector.errors import InspectorError, first_line
from inspector.storage.files import require_size
from inspector.storage.text import read_text

MAX_MB, MAX_UNPACKED_MB = 500, 2000
MAX_ROWS = 1_000_000
MAX_TITLE_ROWS = 50
SEPARATORS = ",;\t|"
SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".json", ".jsonl", ".ndjson", ".parquet")

Cells = tuple[str, Sequence[Any]]  # a place and what stands there


@dataclass(frozen=True)
class Row:
    fields: dict[str, Any]  # by `column_name`
    place: str  # such as "quiz.csv, line 7"
    origin: str  # the file's path, or the hub's configuration and split
    notes: tuple[str, ...] = ()  # what was guessed in reading its file, such as the encoding

    def error(self, problem: str) -> InspectorError:
        return InspectorError(f"{self.place}: {problem}")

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
        text = "" if value is None else json.dumps(value) if isinstance(value, bool) else str(value)
        if re.search("[\ud800-\udfff]", text):
            raise self.error("it holds half of a character.")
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
            return ast.literal_eval(cell.strip())
    return cell


def column_name(text: object) -> str:
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFC", str(text or "")).casefold()).strip("_")


def as_row(record: Any, place: str, origin: str) -> Row:
    if not isinstance(record, dict):
        raise InspectorError(f"{place}: it is not an object with named fields.")
    return Row({column_name(name): value for name, value in record.items()}, place, origin)


def read_rows(path: Path, header: Header) -> Iterator[Row]:
    require_size(path, MAX_MB)
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv", ".txt"):
        return _delimited(path, header)
    if suffix in (".xlsx", ".xlsm"):
        return _workbook(path, header)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return _json(path)
    if suffix == ".parquet":
        return _parquet(path)
    raise InspectorError(f"{path.name} is not a kind of table that can be read. Save it as {', '.join(SUFFIXES)}.")


def _is_blank(cell: Any) -> bool:
    return cell is None or not str(cell).strip()


def _header_at(lines: Iterable[Cells], header: Header) -> tuple[int, list[str]] | None:
    for index, (_, cells) in enumerate(islice(lines, MAX_TITLE_ROWS)):
        if header.matches(names := [column_name(cell) for cell in cells]):
            return index + 1, names
    return None


def _under(names: Sequence[str], lines: Iterable[Cells], path: Path) -> Iterator[Row]:
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise InspectorError(f"{path.name} has two columns named “{twice}”. Rename or remove one.")
    for place, cells in lines:
        if all(map(_is_blank, cells)) or (len(cells) == len(names) and list(map(column_name, cells)) == list(names)):
            continue
        if not all(map(_is_blank, cells[len(names) :])):
            raise InspectorError(f"{place}: it has more cells than the header. Put quotes around text with separators.")
        yield Row(dict(zip(names, cells, strict=False)), place, str(path))


def _delimited(path: Path, header: Header) -> Iterator[Row]:
    text = read_text(path, MAX_MB)

    def lines(separator: str, padded: bool = True, strict: bool = False, quote: str | None = '"') -> Iterator[Cells]:
        reader = csv.reader(
            io.StringIO(text), delimiter=separator, skipinitialspace=padded, strict=strict, quotechar=quote
        )
        line = 1
        try:
            for cells in reader:
                yield f"{path.name}, line {line}", cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InspectorError(
                f"{path.name}, line {line}: a cell is too long, or its quotes do not pair up. "
                "Put the whole cell in quotes, and double the quotes inside it."
            ) from error

    def all_lines(separator: str, padded: bool) -> Iterator[Cells]:
        """Checked to the end first, and strictly, because one stray quote would swallow the rows after it."""
        quote: str | None = '"'
        try:
            filled = sum(any(cells) for _, cells in islice(lines(separator, padded, strict=True), 3 * MAX_ROWS))
        except InspectorError:
            if separator != "\t":
                raise
            quote, filled = None, text.count("\n")  # in plain TSV, quotes are text
        if filled > MAX_ROWS + MAX_TITLE_ROWS:
            raise InspectorError(f"{path.name} has more than the limit of {MAX_ROWS:,} rows.")
        return lines(separator, padded, strict=bool(quote), quote=quote)

    for separator in SEPARATORS:
        if _header_at(lines(separator), header) and (found := _header_at(rest := all_lines(separator, True), header)):
            return _under(found[1], rest, path)
    for separator in SEPARATORS if header.implied else "":
        if any(len(cells) == len(header.implied) for _, cells in islice(lines(separator), 1)):
            return _under(header.implied, all_lines(separator, padded=False), path)
    raise InspectorError(f"{path.name} has no header row with {header.expected}.")


def _shown(cell: Any, written: Any, place: str) -> Any:
    """A cell as Excel shows it, for the number formats where that is certain."""
    value = cell.value
    if cell.data_type == "e" or (value is None and written.data_type == "f" and cell.data_type != "str"):
        return InspectorError(f"{place}: the formula in {written.coordinate} has no value. Fix it and save in Excel.")
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        if cell.number_format in ("General", "@"):
            return f"{value:.15g}"
        if plain := re.fullmatch(r"(#,##)?(0+)(?:\.(0+))?(%?)", cell.number_format):
            thousands, digits, decimals, percent = (part or "" for part in plain.groups())
            width = len(digits) + bool(decimals) + len(decimals) + len(percent)
            return format(value, f"0{width}{',' * bool(thousands)}.{len(decimals)}{percent or 'f'}")
    return InspectorError(
        f"{place}: Excel stores {cell.coordinate} as a date or a formatted number. Format it as Text and type it again."
    )


def _sheet(path: Path, values: Any, formulas: Any) -> list[Cells]:
    for sheet in values, formulas:
        sheet.reset_dimensions()  # some writers state a wrong size
    lines: list[Cells] = []
    for number, rows in enumerate(zip(values.rows, formulas.rows, strict=True), 1):
        place = f"{path.name}, sheet {values.title}, row {number}"
        lines.append((place, [_shown(cell, written, place) for cell, written in zip(*rows, strict=True)]))
    return lines


def _workbook(path: Path, header: Header) -> Iterator[Row]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(each.file_size for each in archive.filelist) > MAX_UNPACKED_MB * 1e6:
                raise ValueError(f"Unpacked, it is larger than the limit of {MAX_UNPACKED_MB:,} MB.")
        content = path.read_bytes()
        values, formulas = (openpyxl.load_workbook(io.BytesIO(content), True, data_only=only) for only in (True, False))
        sheets = [
            _sheet(path, each, formulas[each.title]) for each in values.worksheets if each.sheet_state == "visible"
        ]
    except Exception as error:  # zip, XML and openpyxl each have errors of their own
        raise InspectorError(f"{path.name} cannot be read as an Excel workbook. ({first_line(error)})") from error
    tables = [(lines, found) for lines in sheets if (found := _header_at(lines, header))]
    if not tables:
        raise InspectorError(f"{path.name} has no header row with {header.expected}.")
    for lines, (start, names) in tables:
        yield from _under(names, ((place, cells[: len(names)]) for place, cells in lines[start:]), path)


def _json(path: Path) -> Iterator[Row]:
    """A list of objects, an object around one such list, or one object after another."""
    text = read_text(path, MAX_MB)
    decoder, blank = json.JSONDecoder(parse_float=str, parse_int=str), re.compile(r"\s*")
    position, line = 0, 1
    while (start := position + len(blank.match(text, position)[0])) < len(text):  # type: ignore[index]
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            raise InspectorError(
                f"{path.name}, line {getattr(error, 'lineno', line)}: it is not valid JSON."
            ) from error
        if isinstance(value, dict):
            tables = [each for each in value.values() if isinstance(each, list) and each and isinstance(each[0], dict)]
            alone = line == 1 and not text[position:].strip()
            value = tables[0] if alone and len(tables) == 1 and len(tables[0][0]) > 2 else value
        if isinstance(value, list):
            yield from (as_row(each, f"{path.name}, item {at}", str(path)) for at, each in enumerate(value, 1))
        else:
            yield as_row(value, f"{path.name}, line {line}", str(path))
        line += text.count("\n", start, position)


def _parquet(path: Path) -> Iterator[Row]:
    from pyarrow import ArrowException, parquet

    try:
        records = (record for batch in parquet.ParquetFile(path).iter_batches() for record in batch.to_pylist())
        yield from (as_row(record, f"{path.name}, row {at}", str(path)) for at, record in enumerate(records, 1))
    except (ArrowException, OSError, ValueError) as error:
        raise InspectorError(f"{path.name} cannot be read as Parquet. ({first_line(error)})") from error
