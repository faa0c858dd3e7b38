"""Report cards, editors side by side and sweeps, in the terminal and as JSON."""

import math
from dataclasses import asdict
from typing import Any

from rich.console import Console
from rich.text import Text

from inspector.cli.common import console, table
from inspector.cli.output.trace_records import listed
from inspector.editing.edit import Edit
from inspector.editing.evaluation.report_card_results import TITLES, Card, EditorComparison
from inspector.editing.evaluation.word_diff import mark_differences
from inspector.editing.results import EditResult, describe_neurons
from inspector.experiments.layer_sweep_results import MEANINGS, SCORES, TRACES, Sweep
from inspector.formatting import percent, skipped_rows
lazy from inspector.api.inspector import Inspector


def print_edit_result(console: Console, result: EditResult) -> None:
    how = result.edit.how
    if (steps := len(result.optimisation.probabilities) - 1) > 0:
        how += f", {steps} steps"
    console.print(f"Subject  {result.fact.subject} ({how})")
    sides = zip(("Before", "After"), mark_differences(result.before, result.after), ("red", "green"), strict=True)
    for name, pieces, colour in sides:
        marked = ((piece.replace("\n", "↵"), colour if differs else "") for piece, differs in pieces)
        console.print(Text.assemble(f"{name:9}", (result.fact.prompt, "dim"), *marked))
    console.print(f"{describe_neurons(result.optimisation.neurons)}\n{result.summary}".strip())


def card_record(card: Card) -> dict[str, Any]:
    return {
        "grades": {grade.title.lower(): {"figure": grade.figure, "good": grade.good} for grade in card.grades},
        "held": card.held,
        "probes": [
            asdict(outcome.probe) | {"p_before": outcome.before, "p_after": outcome.after, "passed": outcome.passed}
            for outcome in card.probes or ()
        ],
        "fluency": card.fluency,
        "perplexity_change": card.perplexity_change,
    }


def print_card(console: Console, card: Card) -> None:
    console.print("", table(TITLES, [list(map(str, card.grades))]))
    probes = (
        (
            "✓" if outcome.passed else "✗",
            outcome.probe.kind,
            outcome.probe.prompt,
            f"{percent(outcome.before)} → {percent(outcome.after)}",
        )
        for outcome in card.probes or ()
        if len(card.held) == 1 or not outcome.passed
    )
    if card.failures and len(card.held) == 1:
        console.print(card.failures)
    if rows := list(probes):
        console.print("", table(("", "Probe", "", "New answer"), rows))


class Report:
    """An edit's card, and the state of all edits. Without an edit, it is empty."""

    def __init__(self, lm: Inspector, edit: Edit | None) -> None:
        self.card = lm.card(edit) if edit else None
        states = {status.digest: str(status) for status in lm.recheck()} if edit else {}
        self._edits = [
            {"edit": str(made), "how": made.how, "state": states.get(made.digest, "off")} for made in lm.edits
        ]

    @property
    def record(self) -> dict[str, Any]:
        return {"card": card_record(self.card), "edits": self._edits} if self.card else {}

    def print(self) -> None:
        if self.card:
            print_card(console(), self.card)
        if self.card and len(self._edits) > 1:
            rows = ((str(number), *row.values()) for number, row in enumerate(self._edits, 1))
            console().print("", table(("", "Edit", "", "Now"), rows))


def comparison_record(comparison: EditorComparison) -> dict[str, Any]:
    attempts = {
        trial.method: {"seconds": trial.seconds, "texts": trial.texts, "problem": trial.problem}
        | {"card": trial.card and card_record(trial.card)}
        for trial in comparison.attempts
    }
    return {"prompts": comparison.prompts, "unedited": comparison.unedited, "editors": attempts}


def print_comparison(console: Console, comparison: EditorComparison) -> None:
    rows = (
        (trial.title, *map(str, trial.card.grades), f"{trial.seconds:.2f} s")
        for trial in comparison.attempts
        if trial.card
    )
    console.print(table(("Editor", *TITLES, "Time"), rows))
    sides = {"Unedited": comparison.unedited} | {trial.title: trial.texts for trial in comparison.attempts}
    for index, prompt in enumerate(comparison.prompts):
        console.print(f"\n{prompt}", style="bold")
        texts = ((name, texts[index].replace("\n", "↵").strip()) for name, texts in sides.items() if texts)
        console.print(table(("", ""), texts))
    for trial in comparison.attempts:
        if trial.problem:
            console.print(f"{trial.title} failed: {trial.problem}")


def sweep_record(sweep: Sweep) -> dict[str, Any]:
    grids = {name: listed(grid) for name, grid in sweep.grids.items()}
    correlations = {name: sweep.correlation(name) for name in TRACES}
    about = {"facts": sweep.facts, "skipped": sweep.skipped, "notes": sweep.notes, "summary": sweep.sentence}
    return {"rows": sweep.rows, "layers": sweep.layers, "grids": grids, "correlations": correlations} | about


def print_sweep(console: Console, sweep: Sweep) -> None:
    for name, title in (TRACES | SCORES).items():
        console.print(f"{title}: {MEANINGS[name]}, in percent, by layer", style="bold")
        rows = (
            (row, *("" if math.isnan(value) else str(round(100 * value)) for value in values))
            for row, values in zip(sweep.rows, sweep.grids[name], strict=True)
        )
        console.print(table(("", *map(str, sweep.layers)), rows), "")
    console.print(f"{sweep.sentence} {skipped_rows(sweep.skipped)}".strip())
    for note in sweep.notes:
        console.print(note)
