"""A workspace as one HTML file, with no script and nothing to fetch."""

import math
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from inspector.errors import InspectorError
from inspector.storage.files import check_destination, write_atomically
from inspector.tracing.heatmaps import Heatmap
from inspector.workspace.entries import Entry

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2030; background: #fff; }
body { max-width: 1100px; margin: 2em auto; padding: 0 1em; }
section { border-top: 1px solid #d3d7e0; padding: .4em 0 1em; break-inside: avoid; }
h2 { font-size: 1.1em; margin-bottom: 0; } small, th, figcaption { color: #5d6478; font-weight: 400; }
p, td { white-space: pre-wrap; } th { text-align: left; } td, th { vertical-align: top; }
blockquote { white-space: pre-wrap; margin: .8em 0; padding: .5em .9em; background: #e9e7fb; border-radius: 6px; }
.grids { display: flex; flex-wrap: wrap; gap: 1.5em; margin-top: .8em; }
figure { margin: 0; flex: 1 1 280px; max-width: 640px; font-size: 12px; }
figure table { border-collapse: collapse; width: 100%; print-color-adjust: exact; }
figure td { padding: 0; height: 20px; } figure th { padding: 0; white-space: nowrap; text-align: center; }
figure th[scope=row] { width: 1%; padding-right: 6px; text-align: right; color: inherit; }
"""


def _grid(sheet: Heatmap) -> str:
    lines, width = [], 100 / len(sheet.columns) * 0.8
    for label, values, colours in zip(sheet.rows, sheet.values.tolist(), sheet.colours(sheet.values), strict=True):
        cells = (
            "<td></td>"
            if math.isnan(value)
            else f'<td style="background:#{bytes(colour).hex()}" title="layer {layer}: {sheet.number(value)}"></td>'
            for layer, value, colour in zip(sheet.columns, values, colours, strict=True)
        )
        lines.append(f'<tr><th scope="row">{escape(label)}</th>{"".join(cells)}</tr>')
    every = math.ceil(len(sheet.columns) / 12)
    layers = "".join(
        f'<th style="width:{width:.2f}%">{"" if at % every else layer}</th>' for at, layer in enumerate(sheet.columns)
    )
    scale = f"{escape(sheet.unit)}, from {sheet.number(sheet.lowest)} to {sheet.number(sheet.top)}"
    scale += " (blue to red)" if sheet.lowest else " (darkest)"
    return (
        f"<figure><b>{escape(sheet.title)}</b> <small>{escape(sheet.detail)}</small><table>{''.join(lines)}"
        f'<tr><th scope="row"><small>layer</small></th>{layers}</tr></table><figcaption>{scale}</figcaption></figure>'
    )


def _row(tag: str, cells: Iterable[str]) -> str:
    return (
        "<tr>"
        + "".join(f'<{tag} align="left" style="white-space: pre-wrap">{escape(cell)}</{tag}>' for cell in cells)
        + "</tr>"
    )


def words_of(entry: Entry) -> str:
    """An entry's paragraphs and its table, as HTML that the window shows too."""
    rows = "".join(_row("td" if at else "th", row) for at, row in enumerate(entry.table))
    return "".join(f"<p>{escape(text)}</p>" for text in entry.text) + f'<table cellpadding="5">{rows}</table>' * bool(
        rows
    )


def _section(entry: Entry) -> str:
    about = f"{entry.kind.capitalize()} · {entry.weights} (weights {entry.weights.identity[:8]}) · {entry.when}"
    note = f"<blockquote>{escape(entry.note)}</blockquote>" if entry.note.strip() else ""
    grids = f'<div class="grids">{"".join(map(_grid, entry.figures))}</div>' if entry.figures else ""
    heading = f"<h2>{escape(entry.title)}</h2><small>{escape(about)}</small>"
    return f"<section>{heading}{note}{grids}{words_of(entry)}</section>\n"


def write_report(path: Path, title: str, entries: Sequence[Entry], *, replace: bool = False) -> None:
    """An existing file is refused, unless `replace` is given."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InspectorError(f"A report is written as .html, not as “{path.name}”.")
    check_destination(path, replace)
    if not entries:
        raise InspectorError("This workspace is empty, so there is nothing to report.")
    head = f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title><style>{_STYLE}</style>'
    body = (
        f"<h1>{escape(title)}</h1><p>Made with LM Inspector. * marks the subject; point at a cell for its value.</p>\n"
    )
    write_atomically(path, (head + body + "".join(map(_section, entries)) + "</html>\n").encode(errors="replace"))
