"""Benchmark results in the terminal."""

from collections.abc import Sequence

import numpy as np
from rich.console import Console

from inspector.benchmarks import wording
from inspector.benchmarks.caveats import STARTER_NOTE
from inspector.benchmarks.comparisons import Difference, Panel
from inspector.benchmarks.editors.table import METRICS, EditorTable, Line
from inspector.benchmarks.results import Result
from inspector.benchmarks.store.summaries import summarise
from inspector.cli.common import table

SHOWN = 5


def _print_most_surprising(console: Console, result: Result) -> None:
    perplexities = result.columns.perplexities
    worst = np.argsort(-perplexities)[:SHOWN]
    rows = [(wording.number("perplexity", perplexities[row]), result.items[row].title) for row in worst]
    console.print("", table(("Perplexity", "Most surprising"), rows))


def _print_groups(console: Console, result: Result, normalised: bool) -> None:
    groups = result.by_group(normalised)
    if len(groups) > 1:
        metric = result.compared_by(normalised)
        rows = [(name, wording.score(metric, estimate), f"{count:,}") for name, (estimate, count) in groups.items()]
        console.print("", table(("Group", wording.METRICS[metric], "n"), rows))


def print_result(console: Console, result: Result, normalised: bool) -> None:
    console.print(f"{result.run.contestant.label}: {result.run.title}, {result.about.edition}", style="bold")
    rows = [(wording.METRICS[name], wording.score(name, estimate)) for name, estimate in result.metrics.items()]
    if result.chance:
        rows.append(("Chance", f"{result.chance:.1%}"))
    rows.append(("Items", wording.count(summarise(result))))
    console.print(table(("", ""), rows))
    if result.about.kind.has_sentences:
        _print_most_surprising(console, result)
    _print_groups(console, result, normalised)
    notes = ["Brackets hold 95% intervals.", *result.notes]
    if result.resumed:
        notes.append(f"{result.resumed:,} items come from an interrupted run.")
    console.print("\n".join(["", *notes]), style="dim")


def print_difference(console: Console, difference: Difference) -> None:
    console.print(f"\n{wording.sentence(difference)}")
    titles = {item.key: item.title for item in difference.after.items}
    if difference.after.about.is_text:
        headers = "Bits/byte", "Most damaged"
        rows = [(f"{change:+.3f}", titles[key]) for key, change in difference.changes[:SHOWN]]
    else:
        headers = "Flipped", "Item"
        rows = [("now right" if change > 0 else "now wrong", titles[key]) for key, change in difference.changes]
    if rows:
        console.print(table(headers, rows))


def print_panels(console: Console, panels: Sequence[Panel]) -> None:
    for panel in panels:
        first = panel.bars[0].result
        console.print(f"{panel.title} (chance {first.chance:.0%})" if first.chance else panel.title, style="bold")
        rows = (
            (bar.result.run.contestant.label, bar.result.about.edition, wording.bar(panel, bar)) for bar in panel.bars
        )
        console.print(table(("Model", "Data", "" if first.about.is_text else wording.METRICS[panel.metric]), rows))
        lines = [*map(wording.sentence, panel.differences), *wording.warnings(panel)]
        if first.about.starter:
            lines.append(STARTER_NOTE)
        console.print("\n".join([*lines, ""]))
    if panels:
        console.print(wording.FOOTNOTE + "\n", style="dim")


def _cell(line: Line, metric: str) -> str:
    interval = line.interval(metric)
    return f"{line.value(metric)} ({interval})" if interval else line.value(metric)


def print_editors(console: Console, editors: EditorTable) -> None:
    """A row for each score, since there are more of them than runs."""
    console.print(editors.title, style="bold")
    rows = [[METRICS[metric][0], *(_cell(line, metric) for line in editors.lines)] for metric in editors.metrics]
    rows.append(["Records", *(line.count for line in editors.lines)])
    console.print(table(["", *(line.name.strip() for line in editors.lines)], rows))
    notes = ["Scores are × 100, and brackets hold 95% intervals.", *editors.notes]
    console.print("\n".join(["", *notes, ""]), style="dim")
