"""A workspace as one HTML file, with no script and nothing to fetch."""

import math
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from inspector.errors import InspectorError
from inspector.storage.files import check_destination, write_atomically
from inspector.tracing.heatmaps import Heatmap
from inspector.workspace.entries import Entry

MAX_LAYER_LABELS = 12
CELLS_PERCENT = 80  # of a grid's width; its rows' labels get the rest
_LEGEND = "Made with LM Inspector. * marks the subject; point at a cell for its value."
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


def _grid_row(heatmap: Heatmap, label: str, values: Sequence[float], colours: Iterable[Iterable[int]]) -> str:
    cells = []
    for layer, value, colour in zip(heatmap.columns, values, colours, strict=True):
        if math.isnan(value):
            cells.append("<td></td>")
        else:
            tip = f"layer {layer}: {heatmap.number(value)}"
            cells.append(f'<td style="background:#{bytes(colour).hex()}" title="{tip}"></td>')
    return f'<tr><th scope="row">{escape(label)}</th>{"".join(cells)}</tr>'


def _layer_row(layers: Sequence[int]) -> str:
    every = math.ceil(len(layers) / MAX_LAYER_LABELS)
    width = CELLS_PERCENT / len(layers)
    cells = [f'<th style="width:{width:.2f}%">{"" if at % every else layer}</th>' for at, layer in enumerate(layers)]
    return f'<tr><th scope="row"><small>layer</small></th>{"".join(cells)}</tr>'


def _grid(heatmap: Heatmap) -> str:
    rows = zip(heatmap.rows, heatmap.values.tolist(), heatmap.colours(heatmap.values), strict=True)
    table = "".join(_grid_row(heatmap, *row) for row in rows) + _layer_row(heatmap.columns)
    title = f"<b>{escape(heatmap.title)}</b> <small>{escape(heatmap.detail)}</small>"
    scale = f"{escape(heatmap.unit)}, from {heatmap.number(heatmap.lowest)} to {heatmap.number(heatmap.top)}"
    ramp = "blue to red" if heatmap.lowest else "darkest"
    return f"<figure>{title}<table>{table}</table><figcaption>{scale} ({ramp})</figcaption></figure>"


def _row(tag: str, texts: Iterable[str]) -> str:
    cells = [f'<{tag} align="left" style="white-space: pre-wrap">{escape(text)}</{tag}>' for text in texts]
    return f"<tr>{''.join(cells)}</tr>"


def words_of(entry: Entry) -> str:
    """An entry's paragraphs and its table, as HTML that the window shows too."""
    paragraphs = "".join(f"<p>{escape(text)}</p>" for text in entry.text)
    if not entry.table:
        return paragraphs
    headings, *rows = entry.table
    table = _row("th", headings) + "".join(_row("td", row) for row in rows)
    return f'{paragraphs}<table cellpadding="5">{table}</table>'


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
    heading = f"<h1>{escape(title)}</h1><p>{_LEGEND}</p>\n"
    sections = "".join(map(_section, entries))
    write_atomically(path, f"{head}{heading}{sections}</html>\n".encode(errors="replace"))
