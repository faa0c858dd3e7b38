"""The ledger's tables, the same in the window and the terminal. Each figure knows the checkpoints behind it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from inspector.benchmarks.caveats import STARTER_NOTE, Concern
from inspector.formatting import counted
from inspector.ledger.checkpoints import last_part, words
from inspector.ledger.measures import Reason, headline, title_of
from inspector.ledger.path_labels import guess
from inspector.ledger.standings import Clash, Curve, LedgerEntry, Standings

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
_CLASHES = {
    Clash.SAME_SEED: "two checkpoints have the same seed",
    Clash.SAME_WEIGHTS: "two seeds have the same weights",
    Clash.READ_DIFFERENTLY: "its seeds differ in context length or start token",
}
_GENERAL_CAVEATS = {
    Concern.CUT_TO_FIT: "Items cut to fit the model's context, examples first.",
    Concern.STARTER_PACK: STARTER_NOTE,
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


class Heading(NamedTuple):
    text: str
    tip: str = ""


RUN = Heading("Run", TERMS["run"])
WORDS = Heading("Words", TERMS["words"])


@dataclass(frozen=True)
class View:
    headings: list[Heading]
    rows: list[list[Figure]]
    notes: list[str]


def _age(entrant: LedgerEntry) -> Figure:
    text = words(entrant.exposure)
    if entrant.exposure is None:
        text = f"? ({last_part(entrant.checkpoint.name)})" if entrant.checkpoint.id else "?"
    return Figure(text, entrant.exposure, [entrant])


def _axis(standings: Standings, entrant: LedgerEntry, task: str) -> Figure:
    measure = standings.measure
    lack = measure.lack(task, entrant.weights)
    summary = measure.results(entrant.weights).get(task)
    if lack or summary is None:
        return Figure("partial" if summary else NONE, None, [entrant], task, f"{title_of(task)}: {lack}")
    value = headline(summary).value
    return Figure(measure.number(value), value, [entrant], task)


def _parts(standings: Standings) -> tuple[list[Heading], Callable[[LedgerEntry], list[Figure]]]:
    """The columns that make up a score: an aggregate's axes, or a bank's sources."""
    measure = standings.measure
    if measure.is_aggregate:
        names = [Heading(SHORT.get(task) or title_of(task)) for task in measure.axes]
        return names, lambda entrant: [_axis(standings, entrant, task) for task in measure.axes]
    axis = measure.axes[measure.name]
    sources = sorted({name for summary in axis.results.values() for name in summary.sources}) if axis else []

    def counts(entrant: LedgerEntry) -> list[Figure]:
        if standings.values[entrant] is None:
            return [Figure(NONE, None, [entrant])] * len(sources)
        by_source = measure.results(entrant.weights)[measure.name].sources
        tallies = (by_source[source] for source in sources)
        return [Figure(f"{right:,} / {asked:,}", right, [entrant]) for right, asked in tallies]

    return list(map(Heading, sources)), counts


def lacks(standings: Standings, entrant: LedgerEntry) -> list[str]:
    return [f"{title_of(task)}: {lack}" for task, lack in standings.measure.lacks(entrant.weights).items()]


def _score(standings: Standings, entrant: LedgerEntry) -> Figure:
    if (value := standings.values[entrant]) is None:
        return Figure(NONE, None, [entrant], tip="\n".join(lacks(standings, entrant)))
    return Figure(standings.measure.number(value), value, [entrant])


def _unit(standings: Standings) -> Heading:
    measure = standings.measure
    if measure.is_aggregate:
        return Heading(measure.name.capitalize(), TERMS[measure.name])
    return Heading("Bits per byte" if measure.is_text else "Score")


def _unscored(standings: Standings) -> Iterator[str]:
    without = [entrant for entrant, value in standings.values.items() if value is None]
    if not without:
        return
    # Unfinished runs count together, however far each has come.
    reasons = Counter(
        (task, None if lack.reason is Reason.UNFINISHED else lack)
        for entrant in without
        for task, lack in standings.measure.lacks(entrant.weights).items()
    )
    listed = "; ".join(
        f"{title_of(task)}: {lack or 'partly scored'} ({count:,})" for (task, lack), count in reasons.most_common(6)
    )
    yield f"{len(without):,} of {len(standings.entrants):,} checkpoints have no score. {listed}."


def _about_the_scores(standings: Standings) -> Iterator[str]:
    """The notes that end every view."""
    if bank := standings.measure.axes.get("bank"):
        yield f"The bank is {bank.first.about.source}, with {counted(bank.first.total, 'question')}."
    yield from _unscored(standings)
    concerns = {
        caveat.concern
        for point in standings.points
        for summary in standings.measure.results(point.entrant.weights).values()
        for caveat in summary.caveats
    }
    yield from (note for concern, note in _GENERAL_CAVEATS.items() if concern in concerns)


def _unlabelled(standings: Standings, *labels: str) -> Iterator[str]:
    for label in labels:
        if count := sum(getattr(point.entrant, label) is None for point in standings.points):
            yield f"Left out for want of the {label}: {counted(count, 'checkpoint')}."


def _doubts(standings: Standings) -> Iterator[str]:
    """What the labels allow, but the paths and protocols speak against."""
    folders: dict[str, set[str]] = defaultdict(set)
    for point in standings.points:
        folders[point.entrant.recipe].add("/".join(guess(point.entrant.checkpoint.name).recipe[-2:]))
    scattered = [(recipe, sorted(own)) for recipe, own in folders.items() if len(own) > 1]
    for recipe, places in scattered[:2]:
        yield f"The runs of {recipe} lie in {' and '.join(places[:3])}; check that only their seeds differ."
    if len(set(map(standings.reading, standings.points))) > 1:
        yield "These models differ in context length or start token."


def _same_age(standings: Standings) -> Iterator[str]:
    ages = Counter((point.entrant.run, point.entrant.exposure) for point in standings.points)
    doubled = [(run, age, count) for (run, age), count in ages.items() if age is not None and count > 1]
    for run, age, count in doubled[:2]:
        yield f"{run} has {count} different checkpoints at {words(age)}."


def scores(standings: Standings) -> View:
    names, parts = _parts(standings)
    rows = [
        [Figure(entrant.run), _age(entrant), _score(standings, entrant), *parts(entrant)]
        for entrant in standings.entrants
    ]
    return View([RUN, WORDS, _unit(standings), *names], rows, list(_about_the_scores(standings)))


def curves(standings: Standings) -> View:
    dated = [point.entrant for point in standings.points if point.entrant.exposure is not None]
    rows = [[Figure(entrant.run), _age(entrant), _score(standings, entrant)] for entrant in dated]
    notes = [*_same_age(standings), *_about_the_scores(standings), *_unlabelled(standings, "exposure")]
    return View([RUN, WORDS, _unit(standings)], rows, notes)


def _coverage(curve: Curve) -> Figure:
    text = f"{len(curve.points)} of {len(curve.listed)}"
    if ages := [point.entrant.exposure for point in curve.points if point.entrant.exposure is not None]:
        text += f", {words(min(ages))}"
        if max(ages) > min(ages):
            text += f"–{words(max(ages))}"
    return Figure(text, len(curve.points), curve.listed)


def peaks(standings: Standings) -> View:
    names, parts = _parts(standings)
    rows = []
    for curve in standings.curves:
        best = curve.peak.entrant
        rows.append([Figure(best.run), _score(standings, best), _age(best), _coverage(curve), *parts(best)])
    notes = [*_same_age(standings), *_about_the_scores(standings)]
    schedules = {tuple(point.entrant.exposure for point in curve.points) for curve in standings.curves}
    if len(schedules) > 1:
        notes.insert(0, "These runs were not scored at the same ages, so their peaks had unequal chances.")
    headings = [RUN, Heading("Peak"), Heading("At words", WORDS.tip), Heading("Coverage", TERMS["coverage"])]
    return View([*headings, *names], rows, notes)


def seed_list(seeds: Iterable[int]) -> str:
    return ", ".join(map(str, seeds))


def _refusals(standings: Standings, shown: int = 3) -> Iterator[str]:
    for (recipe, exposure), clash in islice(standings.refused.items(), shown):
        yield f"{recipe} has no mean at {words(exposure)}: {_CLASHES[clash]}."
    if len(standings.refused) > shown:
        yield f"{len(standings.refused) - shown:,} more are refused."


def means(standings: Standings, seeds: Iterable[int] | None = None) -> View:
    seeds = standings.seeds(seeds)
    number = standings.measure.number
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
    notes = [
        *_refusals(standings),
        *_doubts(standings),
        *_unlabelled(standings, "seed", "exposure"),
        *_about_the_scores(standings),
    ]
    return View([WORDS, *map(Heading, recipes)], rows, notes)


def view(name: str, standings: Standings, seeds: Iterable[int] | None = None) -> View:
    if name == "means":
        return means(standings, seeds)
    return {"scores": scores, "curves": curves, "peaks": peaks}[name](standings)
