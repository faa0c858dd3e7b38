"""Benchmark results in the terminal."""

from collections.abc import Sequence

import numpy as np
from rich.console import Console

from inspector.benchmarks import wording
from inspector.benchmarks.caveats import STARTER_NOTE
from inspector.benchmarks.comparisons import Difference, Panel
from inspector.benchmarks.editors.table import METRICS, EditorTable
from inspector.benchmarks.results import Result
from inspector.benchmarks.store.summaries import summarise
from inspector.cli.common import table

SHOWN = 5


def print_result(console: Console, result: Result, normalised: bool) -> None:
    console.print(f"{result.run.contestant.label}: {result.run.title}, {result.about.edition}", style="bold")
    rows = [(wording.METRICS[name], wording.score(name, estimate)) for name, estimate in result.metrics.items()]
    rows += [("Chance", f"{result.chance:.1%}")] if result.chance else []
    console.print(table(("", ""), [*rows, ("Items", wording.count(summarise(result)))]))
    if result.about.kind.has_sentences:
        perplexities = result.columns.perplexities
        worst = (
            (wording.number("perplexity", perplexities[row]), result.items[row].title)
            for row in np.argsort(-perplexities)[:SHOWN]
        )
        console.print("", table(("Perplexity", "Most surprising"), worst))
    elif len(groups := result.by_group(normalised := normalised and "accuracy_norm" in result.metrics)) > 1:
        by_group = ((name, wording.score("accuracy", estimate), f"{n:,}") for name, (estimate, n) in groups.items())
        console.print(
            "", table(("Group", wording.METRICS["accuracy_norm" if normalised else "accuracy"], "n"), by_group)
        )
    resumed = [f"{result.resumed:,} items come from an interrupted run."] if result.resumed else []
    console.print("\n".join(["", "Brackets hold 95% intervals.", *result.notes, *resumed]), style="dim")


def print_difference(console: Console, difference: Difference) -> None:
    console.print(f"\n{wording.sentence(difference)}")
    is_text, titles = difference.after.about.is_text, {item.key: item.title for item in difference.after.items}
    changes = difference.changes[:SHOWN] if is_text else difference.changes
    rows = [
        (f"{change:+.3f}" if is_text else "now right" if change > 0 else "now wrong", titles[key])
        for key, change in changes
    ]
    if rows:
        console.print(table(("Bits/byte", "Most damaged") if is_text else ("Flipped", "Item"), rows))


def print_panels(console: Console, panels: Sequence[Panel]) -> None:
    for panel in panels:
        first = panel.bars[0].result
        console.print(panel.title + (f" (chance {first.chance:.0%})" if first.chance else ""), style="bold")
        rows = (
            (bar.result.run.contestant.label, bar.result.about.edition, wording.bar(panel, bar)) for bar in panel.bars
        )
        console.print(table(("Model", "Data", "" if first.about.is_text else wording.METRICS[panel.metric]), rows))
        lines = [
            *map(wording.sentence, panel.differences),
            *wording.warnings(panel),
            *[STARTER_NOTE] * first.about.starter,
        ]
        console.print("\n".join([*lines, ""]))
    if panels:
        console.print(wording.FOOTNOTE + "\n", style="dim")


def print_board(console: Console, board: EditorTable) -> None:
    """A row for each score, since there are more of them than runs."""
    console.print(board.title, style="bold")
    rows = [
        [
            METRICS[name][0],
            *(line.value(name) + f" ({line.interval(name)})" * bool(line.interval(name)) for line in board.lines),
        ]
        for name in board.metrics
    ]
    names = [line.name.strip() for line in board.lines]
    console.print(table(["", *names], [*rows, ["Records", *(line.count for line in board.lines)]]))
    console.print("\n".join(["", "Scores are × 100, and brackets hold 95% intervals.", *board.notes, ""]), style="dim")
