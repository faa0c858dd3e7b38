"""Report cards, editors side by side and sweeps, in the terminal and as JSON."""

import math
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from rich.console import Console

from inspector.cli.common import console, table
from inspector.cli.output.trace_records import listed
from inspector.editing.edit import Edit
from inspector.editing.evaluation.report_card_results import TITLES, Card, EditorComparison
from inspector.experiments.layer_sweep_results import MEANINGS, SCORES, TRACES, Sweep
from inspector.formatting import percent, skipped_rows

if TYPE_CHECKING:
    from inspector.api.inspector import Inspector


def card_record(card: Card) -> dict[str, Any]:
    return {
        "grades": {grade.title.lower(): {"figure": grade.figure, "good": grade.good} for grade in card.grades},
        "held": card.held,
        "probes": [
            asdict(each.probe) | {"p_before": each.before, "p_after": each.after, "passed": each.passed}
            for each in card.probes or ()
        ],
        "fluency": card.fluency,
        "perplexity_change": card.perplexity_change,
    }


def print_card(console: Console, card: Card) -> None:
    console.print("", table(TITLES, [list(map(str, card.grades))]))
    probes = (
        (
            "✓" if each.passed else "✗",
            each.probe.kind,
            each.probe.prompt,
            f"{percent(each.before)} → {percent(each.after)}",
        )
        for each in card.probes or ()
        if len(card.held) == 1 or not each.passed
    )
    if card.failures and len(card.held) == 1:
        console.print(card.failures)
    if rows := list(probes):
        console.print("", table(("", "Probe", "", "New answer"), rows))


class Report:
    """An edit's card, and the state of all edits. Without an edit, it is empty."""

    def __init__(self, lm: Inspector, edit: Edit | None) -> None:
        self._card = edit and lm.card(edit)
        states = {standing.digest: str(standing) for standing in lm.recheck()} if edit else {}
        self._edits = [
            {"edit": str(each), "how": each.how, "state": states.get(each.digest, "off")} for each in lm.edits
        ]

    @property
    def record(self) -> dict[str, Any]:
        return {"card": card_record(self._card), "edits": self._edits} if self._card else {}

    def print(self) -> None:
        if self._card:
            print_card(console(), self._card)
        if self._card and len(self._edits) > 1:
            rows = ((str(number), *each.values()) for number, each in enumerate(self._edits, 1))
            console().print("", table(("", "Edit", "", "Now"), rows))


def contest_record(contest: EditorComparison) -> dict[str, Any]:
    attempts = {
        each.method: {"seconds": each.seconds, "texts": each.texts, "problem": each.problem}
        | {"card": each.card and card_record(each.card)}
        for each in contest.attempts
    }
    return {"prompts": contest.prompts, "unedited": contest.unedited, "editors": attempts}


def print_contest(console: Console, contest: EditorComparison) -> None:
    rows = (
        (each.title, *map(str, each.card.grades), f"{each.seconds:.2f} s") for each in contest.attempts if each.card
    )
    console.print(table(("Editor", *TITLES, "Time"), rows))
    sides = {"Unedited": contest.unedited} | {each.title: each.texts for each in contest.attempts}
    for index, prompt in enumerate(contest.prompts):
        console.print(f"\n{prompt}", style="bold")
        texts = ((name, texts[index].replace("\n", "↵").strip()) for name, texts in sides.items() if texts)
        console.print(table(("", ""), texts))
    for each in contest.attempts:
        if each.problem:
            console.print(f"{each.title} failed: {each.problem}")


def sweep_record(sweep: Sweep) -> dict[str, Any]:
    grids = {name: listed(grid) for name, grid in sweep.grids.items()}
    correlations = {name: sweep.correlation(name) for name in TRACES}
    about = {"facts": sweep.facts, "skipped": sweep.skipped, "summary": sweep.sentence}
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
