"""Traces in the terminal: coloured grids, and tables for the rest."""

from collections.abc import Mapping, Sequence

import numpy as np
from rich.cells import cell_len
from rich.columns import Columns
from rich.console import Console
from rich.text import Text

from inspector.cli.common import table
from inspector.formatting import percent, visible
from inspector.tracing import summary
from inspector.tracing.average_results import Average
from inspector.tracing.heatmaps import Heatmap, difference_heatmaps, trace_heatmaps
from inspector.tracing.results import KINDS, PATH_TITLES, TITLES, Floats, Heads, Lens, Severed, Trace
from inspector.tracing.roles import TraceDifference, token_labels

SHADES = "·░▒▓█"  # where there is no colour, as in a file
NEGATIVE = "·-=≡≣"
LENS_COLUMNS = 8
SHOWN_UNKNOWN = 10


def _cells(heatmap: Heatmap, values: Floats, width: int, coloured: bool) -> Text:
    cells = Text()
    for value, rgb in zip(values, heatmap.colours(values), strict=True):
        share = float(np.clip(value, heatmap.lowest, heatmap.top)) / heatmap.top
        if np.isnan(share):
            cells.append(" " * width)
        elif coloured:
            cells.append(" " * width, "on rgb({},{},{})".format(*rgb))
        else:
            cells.append((NEGATIVE if share < 0 else SHADES)[round(abs(share) * (len(SHADES) - 1))] * width)
    return cells


def _grid(heatmap: Heatmap, console: Console) -> Text:
    margin = max(map(cell_len, heatmap.rows)) + 1
    layers = len(heatmap.columns)
    width = 2 if margin + 2 * layers <= console.width else 1
    coloured = console.color_system in ("256", "truecolor") and not console.no_color
    lines = [Text(" " * margin + heatmap.title, "bold")]
    for label, row in zip(heatmap.rows, heatmap.values, strict=True):
        lines.append(Text(" " * (margin - 1 - cell_len(label)) + label + " ") + _cells(heatmap, row, width, coloured))
    ticks = "".join(str(layer).ljust(4 * width) for layer in heatmap.columns[::4]).rstrip()
    lines.append(Text("layer".rjust(margin - 1)[: margin - 1] + " " + ticks, "dim"))
    scale = _cells(heatmap, np.linspace(heatmap.lowest, heatmap.top, 10), 1, coloured)
    lines.append(Text(f"{' ' * margin}{heatmap.number(heatmap.lowest)} ") + scale + f" {heatmap.number(heatmap.top)}\n")
    return Text("\n", no_wrap=True).join(lines)


def _print_heatmaps(console: Console, heatmaps: Sequence[Heatmap]) -> None:
    console.print(Columns([_grid(heatmap, console) for heatmap in heatmaps], padding=(0, 3)))


def print_trace(console: Console, trace: Trace) -> None:
    guessed = " (guessed; choose another with --subject)" if trace.prompt.subject_guessed else ""
    console.print(f"Subject  {trace.prompt.subject}{guessed}")
    for in_logits in (False, True) if trace.logits else (False,):
        console.print(summary.figures(trace, in_logits) + "\n")
        _print_heatmaps(console, trace_heatmaps(trace, in_logits))
    console.print("Darker cells bring back more of the answer. * marks the subject.", style="dim")
    console.print(f"{summary.summarise(trace).sentence} {summary.alignment(trace)}".strip())


def _print_paths(console: Console, effects: Mapping[str, Floats]) -> None:
    rows = ((str(layer), *map(percent, values)) for layer, values in enumerate(zip(*effects.values(), strict=True)))
    console.print("", table(("Layer", *(PATH_TITLES[path] for path in effects)), rows))


def print_severed(console: Console, severed: Severed) -> None:
    _print_paths(console, {path: grid.effect for path, grid in severed.paths.items()})
    console.print(summary.describe_severed(severed))


def print_lens(console: Console, lens: Lens) -> None:
    words = lens.sayings["hidden"].words[:, :, 0]
    layers = np.unique(np.linspace(0, words.shape[1] - 1, LENS_COLUMNS).round().astype(int))
    rows = ((label, *map(visible, row[layers])) for label, row in zip(token_labels(lens.prompt), words, strict=True))
    console.print(
        "", table(("Logit lens", *(f"layer {layer}" for layer in layers)), rows), summary.describe_lens(lens), sep="\n"
    )


def print_inside(console: Console, lens: Lens, heads: Heads) -> None:
    labels = token_labels(heads.prompt)
    console.print(f"\nInside layer {heads.layer} at “{visible(heads.prompt.tokens[heads.token])}”", style="bold")
    says = ((f"{TITLES[kind]} says", summary.words(lens.sayings[kind].at(heads.token, heads.layer))) for kind in KINDS)
    rows = (
        (
            str(head),
            f"{effect:+.2%}",
            ", ".join(f"{labels[at]} {looks[at]:.0%}" for at in np.argsort(-looks)[:3] if looks[at]),
        )
        for head, (effect, looks) in enumerate(zip(heads.effects.effect, heads.looks, strict=True))
    )
    console.print(table(("", ""), says), "", table(("Head", "Effect", "Looks at"), rows))


def print_difference(console: Console, difference: TraceDifference, names: tuple[str, str]) -> None:
    for kind in KINDS:
        console.print(TITLES[kind], style="bold underline")
        _print_heatmaps(console, difference_heatmaps(difference, kind, names))
    console.print(summary.describe_difference(difference, "hidden"))


def print_average(console: Console, average: Average) -> None:
    console.print(f"{average.headline}\n", style="bold")
    _print_heatmaps(console, average.sheets)
    console.print("With paths severed at the last subject token:", end="")
    _print_paths(console, {path: means.value for path, means in average.paths.items()})
    if average.unknown:
        console.print(f"\nFacts that the model does not know: {len(average.unknown):,}. --json lists all.")
        console.print(table(("Prompt", "Answer", "The model says"), average.unknown[:SHOWN_UNKNOWN]))
    console.print(f"\n{average.sentence} {average.notes}".rstrip())
