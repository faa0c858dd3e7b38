"""The ledger's tables, the same in the window and the terminal. Each figure knows the checkpoints behind it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from inspector.formatting import counted
from inspector.ledger.checkpoints import last_part, words
from inspector.ledger.measures import AGGREGATES, headline, title_of
from inspector.ledger.path_labels import guess
from inspector.ledger.standings import Curve, LedgerEntry, Standings

NONE = "–"
SHORT = {"blimp-supplement": "Supplement", "entity-tracking": "Entities"}
TERMS = {
    "five-axis": "The plain mean of BLiMP, its Supplement, EWoK, Entity Tracking and COMPS. It averages tasks, not "
    "questions, and is not the contest's official score.",
    "six-axis": "The five axes and Global PIQA, which is the mean of its two sets; one answer moves a set by about a "
    "point. It is not the contest's official score.",
    "bank": "One point a question, with no rebalancing; the counts by source are only diagnostic. Only checkpoints "
    "that scored the whole bank are compared. Its review leaves a selection bias.",
    "cohort": "Runs with other training data, edits or a frozen body belong to another cohort, which is never pooled "
    "with this one.",
    "words": "Exposure: the whitespace-separated words seen in training, repeats included. Not tokens or parameters.",
    "run": "One training from start to end. However many checkpoints it has, it is one seed.",
    "recipe": "What runs share when they differ only in their seed.",
    "coverage": "The run's checkpoints that have a score, of those that are listed. More give more chances of a peak.",
}
ABOUT = {
    "scores": "Each checkpoint's score. A missing or partial axis means no aggregate.",
    "curves": "Each run's score by its exposure: the words seen in training, repeats included.",
    "peaks": "Each run's best checkpoint among those that were scored. Its axes are that checkpoint's, not each "
    "task's own best. More checkpoints give more chances of a peak.",
    "means": "Means over the same seeds at the same exposure, ± their standard deviation. Several checkpoints of one "
    "run are one seed.",
}


class Figure(NamedTuple):
    text: str
    value: float | None = None
    entrants: Sequence[LedgerEntry] = ()  # its evidence
    task: str = ""  # if it is one axis
    tip: str = ""


@dataclass(frozen=True)
class View:
    headers: list[str]
    rows: list[list[Figure]]
    notes: list[str]


def _age(entrant: LedgerEntry) -> Figure:
    return Figure(
        words(entrant.exposure) or "?" + f" ({last_part(entrant.checkpoint.name)})" * bool(entrant.checkpoint.id),
        entrant.exposure,
        [entrant],
    )


def _axis(standings: Standings, entrant: LedgerEntry, task: str) -> Figure:
    measure = standings.measure
    lack, summary = measure.lack(task, entrant.weights), measure.results(entrant.weights).get(task)
    if lack or summary is None:
        return Figure("partial" if summary else NONE, None, [entrant], task, f"{title_of(task)}: {lack}")
    return Figure(measure.number(value := headline(summary).value), value, [entrant], task)


def _parts(standings: Standings) -> tuple[list[str], Callable[[LedgerEntry], list[Figure]]]:
    """The columns that make up a score: an aggregate's axes, or a bank's sources."""
    measure = standings.measure
    if measure.is_aggregate:
        names = [SHORT.get(task) or title_of(task) for task in measure.axes]
        return names, lambda entrant: [_axis(standings, entrant, task) for task in measure.axes]
    axis = measure.axes[measure.name]
    sources = sorted({name for each in axis.results.values() for name in each.sources}) if axis else []

    def counts(entrant: LedgerEntry) -> list[Figure]:
        if standings.values[entrant] is None:
            return [Figure(NONE, None, [entrant])] * len(sources)
        found = measure.results(entrant.weights)[measure.name].sources
        return [Figure(f"{right:,} / {n:,}", right, [entrant]) for right, n in map(found.__getitem__, sources)]

    return sources, counts


def lacks(standings: Standings, entrant: LedgerEntry) -> list[str]:
    measure = standings.measure
    return [f"{title_of(task)}: {lack}" for task in measure.axes if (lack := measure.lack(task, entrant.weights))]


def _score(standings: Standings, entrant: LedgerEntry) -> Figure:
    if (value := standings.values[entrant]) is None:
        return Figure(NONE, None, [entrant], tip="\n".join(lacks(standings, entrant)))
    return Figure(standings.measure.number(value), value, [entrant])


def _unit(standings: Standings) -> str:
    name = standings.measure.name
    return name.capitalize() if name in AGGREGATES else "Bits per byte" if standings.measure.is_text else "Score"


def _left_out(standings: Standings) -> list[str]:
    without = [each for each, value in standings.values.items() if value is None]
    reasons = Counter(
        re.sub(r"only [\d,]+ of [\d,]+ items", "partly", lack) for each in without for lack in lacks(standings, each)
    )
    listed = "; ".join(f"{reason} ({count:,})" for reason, count in reasons.most_common(6))
    bank = standings.measure.axes.get("bank")
    which = [f"The bank is {bank.first.about.source}, with {counted(bank.first.total, 'question')}."] if bank else []
    notes = which + [f"{len(without):,} of {len(standings.entrants):,} checkpoints have no score. {listed}."] * bool(
        without
    )
    results = [each for point in standings.points for each in standings.measure.results(point.entrant.weights).values()]
    return notes + sorted(
        {
            note.partition(":")[0].removesuffix(".") + "."
            for each in results
            for note in each.notes
            if note.startswith(("The starter", "Items cut"))
        }
    )


def _unlabelled(standings: Standings, *labels: str) -> list[str]:
    counts = {label: sum(getattr(point.entrant, label) is None for point in standings.points) for label in labels}
    return [f"Left out for want of the {label}: {counted(n, 'checkpoint')}." for label, n in counts.items() if n]


def _doubts(standings: Standings) -> list[str]:
    """What the labels allow, but the paths and protocols speak against."""
    folders: dict[str, set[str]] = defaultdict(set)
    for point in standings.points:
        folders[point.entrant.recipe].add("/".join(guess(point.entrant.checkpoint.name).recipe[-2:]))
    doubts = [
        f"The runs of {name} lie in {' and '.join(sorted(own)[:3])}; check that only their seeds differ."
        for name, own in folders.items()
        if len(own) > 1
    ]
    fed = len(set(map(standings.reading, standings.points))) > 1
    return doubts[:2] + ["These models differ in context length or start token."] * fed


def _same_age(standings: Standings) -> list[str]:
    ages = Counter(
        (each.entrant.run, each.entrant.exposure) for each in standings.points if each.entrant.exposure is not None
    )
    return [f"{run} has {n} different checkpoints at {words(age)}." for (run, age), n in ages.items() if n > 1][:2]


def scores(standings: Standings) -> View:
    names, parts = _parts(standings)
    rows = [[Figure(each.run), _age(each), _score(standings, each), *parts(each)] for each in standings.entrants]
    return View(["Run", "Words", _unit(standings), *names], rows, _left_out(standings))


def curves(standings: Standings) -> View:
    dated = [point.entrant for point in standings.points if point.entrant.exposure is not None]
    rows = [[Figure(each.run), _age(each), _score(standings, each)] for each in dated]
    return View(
        ["Run", "Words", _unit(standings)],
        rows,
        _same_age(standings) + _left_out(standings) + _unlabelled(standings, "exposure"),
    )


def _coverage(curve: Curve) -> Figure:
    ages = [point.entrant.exposure for point in curve.points if point.entrant.exposure is not None]
    span = f", {'–'.join(dict.fromkeys(map(words, (min(ages), max(ages)))))}" if ages else ""
    return Figure(f"{len(curve.points)} of {len(curve.listed)}{span}", len(curve.points), curve.listed)


def peaks(standings: Standings) -> View:
    names, parts = _parts(standings)
    rows = [
        [Figure(best.run), _score(standings, best), _age(best), _coverage(curve), *parts(best)]
        for curve in standings.curves
        for best in [curve.peak.entrant]
    ]
    ages = {tuple(point.entrant.exposure for point in curve.points) for curve in standings.curves}
    uneven = ["These runs were not scored at the same ages, so their peaks had unequal chances."] * (len(ages) > 1)
    return View(
        ["Run", "Peak", "At words", "Coverage", *names], rows, uneven + _same_age(standings) + _left_out(standings)
    )


def seed_list(seeds: Iterable[int]) -> str:
    return ", ".join(map(str, seeds))


def means(standings: Standings, seeds: Iterable[int] | None = None) -> View:
    seeds, number = standings.seeds(seeds), standings.measure.number
    figures = {}
    for place, cell in standings.cells.items():
        lacking = seed_list(seed for seed in seeds if seed not in cell)
        figures[place] = Figure(f"lacks seed {lacking}", None, [point.entrant for point in cell.values()])
    for mean in standings.means(seeds):
        spread = " (one seed)" if mean.spread is None else f" ± {number(mean.spread)} (n = {len(mean.points)})"
        entrants = [point.entrant for point in mean.points]
        figures[mean.recipe, mean.exposure] = Figure(number(mean.value) + spread, mean.value, entrants)
    recipes = sorted({recipe for recipe, _ in figures})
    rows = [
        [Figure(words(age), age), *(figures.get((recipe, age), Figure(NONE)) for recipe in recipes)]
        for age in sorted({age for _, age in figures})
    ]
    notes = standings.refused[:3] + [f"{len(standings.refused) - 3:,} more are refused."] * (len(standings.refused) > 3)
    return View(
        ["Words", *recipes],
        rows,
        notes + _doubts(standings) + _unlabelled(standings, "seed", "exposure") + _left_out(standings),
    )


def view(name: str, standings: Standings, seeds: Iterable[int] | None = None) -> View:
    return (
        means(standings, seeds)
        if name == "means"
        else {"scores": scores, "curves": curves, "peaks": peaks}[name](standings)
    )
