"""The cells of an Excel workbook, as text."""

import io
import re
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

from inspector.errors import InspectorError, first_line

MAX_UNPACKED_MB = 2000


class Fractional(str):
    """A number with a decimal point. Excel shows a point or a comma, and the file does not say which."""


class Sheet(NamedTuple):
    title: str
    visible: bool
    lines: list[tuple[str, list[Any]]]  # each row's place and cells


def _number(value: float, number_format: str) -> str | None:
    """Thousands are never grouped: “2,500” is two and a half to half the world."""
    if number_format in ("General", "@"):
        return f"{value:.15g}"
    plain = re.fullmatch(r"(?:#,##)?(0+)(\.0+)?(%?)", number_format)
    if not plain:
        return None
    digits, decimals, percent = plain.groups(default="")
    width = len(digits + decimals + percent)
    return format(value, f"0{width}.{decimals.count('0')}{percent or 'f'}")


def _shown(cell: Any, written: Any, place: str) -> Any:
    """A cell as Excel shows it, for the number formats where that is certain."""
    value = cell.value
    if cell.data_type == "e" or (value is None and written.data_type == "f" and cell.data_type != "str"):
        return InspectorError(f"{place}: the formula in {written.coordinate} has no value. Fix it and save in Excel.")
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and (number := _number(value, cell.number_format)):
        return Fractional(number) if "." in number else number
    return InspectorError(
        f"{place}: Excel stores {cell.coordinate} as a date or a formatted number. Format it as Text and type it again."
    )


def _sheet(path: Path, values: Any, formulas: Any) -> Sheet:
    for sheet in values, formulas:
        sheet.reset_dimensions()  # some writers state a wrong size
    lines = []
    for number, rows in enumerate(zip(values.rows, formulas.rows, strict=True), 1):
        place = f"{path.name}, sheet {values.title}, row {number}"
        lines.append((place, [_shown(cell, written, place) for cell, written in zip(*rows, strict=True)]))
    return Sheet(values.title, values.sheet_state == "visible", lines)


def read_sheets(path: Path) -> list[Sheet]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.filelist) > MAX_UNPACKED_MB * 1e6:
                raise ValueError(f"Unpacked, it is larger than the limit of {MAX_UNPACKED_MB:,} MB.")
        content = path.read_bytes()
        values = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        formulas = openpyxl.load_workbook(io.BytesIO(content), read_only=True)
        return [_sheet(path, sheet, formulas[sheet.title]) for sheet in values.worksheets]
    except Exception as error:  # zip, XML and openpyxl each have errors of their own
        raise InspectorError(f"{path.name} cannot be read as an Excel workbook. ({first_line(error)})") from error
