"""Editors' scores as a table, beside the unedited model's and the paper's. The same in the window and the terminal."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto

from inspector.benchmarks.editors.results import EditingResult
from inspector.benchmarks.spec import UNEDITED
from inspector.editing.methods.registry import EDITORS
from inspector.facts.questions import LOCALITY
from inspector.formatting import signed_percent
from inspector.models.catalog import short_name
from inspector.stats import Estimate

# Each metric's heading, and what it means.
METRICS = {
    "score": ("Score", "The harmonic mean of the three rates after it"),
    "efficacy": ("ES", "Efficacy: the new answer wins on the edited prompt"),
    "paraphrase": ("PS", "Paraphrase: the new answer wins on other wordings"),
    "neighborhood": ("NS", "Neighbourhood: the true answer still wins for similar subjects"),
    "specificity": ("Spec.", "Specificity: tokens that are right on unrelated questions"),
    "locality": ("Loc.", "Locality: first choices that the edit left as they were, on the subject's other facts"),
    "portability": ("Port.", "Portability: tokens that are right on questions that follow from the new answer"),
    "efficacy_magnitude": ("EM", "P(new) − P(true) on the edited prompt"),
    "paraphrase_magnitude": ("PM", "P(new) − P(true) on other wordings"),
    "neighborhood_magnitude": ("NM", "P(true) − P(new) for similar subjects"),
    "fluency": ("GE", "Fluency: the n-gram entropy of generated text, × 100"),
    "consistency": ("RS", "Consistency: how much generated text resembles the reference texts"),
    "generated": ("Says it", "Greedy text begins with the new answer"),
    "neighborhood_change": ("NS change", "Against the unedited model, on the same records"),
    "specificity_change": ("Spec. change", "Against the unedited model, on the same records"),
    "worst_perplexity_change": ("Perplexity", "The largest change of perplexity on unrelated text"),
    "seconds_per_edit": ("s/edit", "Seconds per edit, without key statistics and scoring"),
}
PAPER_NOTE = "“Paper” rows are from Meng et al. 2022, on their own records and reference texts."

_COUNTERFACT = "score", "efficacy", "paraphrase", "neighborhood", "fluency", "consistency"
_ZSRE = "efficacy", "paraphrase", "specificity"
# Tables 4 and 5 of the paper, in the order above, as far as they are given.
_PUBLISHED: dict[tuple[str, str], dict[str, tuple[float, ...]]] = {
    ("counterfact", "gpt2-medium"): {
        UNEDITED: (33.4, 25.0, 27.4, 74.9, 625.8, 31.4),
        "ft+l": (68.0, 100, 68.5, 51.3, 626.1, 39.3),
        "rome": (87.4, 100, 96.4, 71.8, 625.0, 41.7),
    },
    ("counterfact", "gpt2-large"): {"rome": (88.2, 99.9, 96.3, 73.4, 622.5, 41.9)},
    ("counterfact", "gpt2-xl"): {
        UNEDITED: (30.5,),
        "ft": (65.1,),
        "ft+l": (66.9,),
        "kn": (35.6,),
        "ke": (52.2, 84.3),
        "mend": (57.9, 99.1),
        "rome": (89.2, 100, 96.4, 75.4, 621.9, 41.9),
    },
    ("zsre", "gpt2-medium"): {UNEDITED: (18.8, 18.1, 21.3), "rome": (96.6, 79.8, 21.3)},
}
_IDENTITIES = {
    "649598ec5ccbcd793eae95ca62c7a672": "gpt2-medium",
    "f1be0a444edc21582cc65492b1fb945a": "gpt2-large",
}  # so that a copy in a folder is known too


def published(result: EditingResult, method: str) -> dict[str, float]:
    """The paper's scores for this model, as fractions, if it has any. It edits one record at a time."""
    model = result.run.contestant
    task = result.about.task
    if model.edits or (result.run.protocol["sequential"] and method != UNEDITED):
        return {}
    if LOCALITY in result.rates:  # KnowEdit's records, which the paper did not use
        return {}
    name = _IDENTITIES.get(model.identity, short_name(model.name))
    row = _PUBLISHED.get((task, name), {}).get(method, ())
    metrics = _ZSRE if task == "zsre" else _COUNTERFACT
    return {metric: round(value / 100, 4) for metric, value in zip(metrics, row, strict=False)}


def number(metric: str, value: float, digits: int = 1) -> str:
    if metric == "worst_perplexity_change":
        return signed_percent(value)
    if metric == "seconds_per_edit":
        return f"{value:.2f}"
    sign = "+" if metric.endswith("_change") else ""
    rounded = round(100 * value, digits) + 0  # the sum turns -0.0 into 0.0
    return f"{rounded:{sign}.{digits}f}".replace("-", "−")


class LineKind(StrEnum):
    RUN = auto()
    BEFORE = auto()  # the same records, unedited
    PAPER = auto()


@dataclass(frozen=True, eq=False)
class Line:
    name: str
    metrics: dict[str, Estimate]
    result: EditingResult  # that it comes from, or stands beside
    kind: LineKind = LineKind.RUN

    def value(self, metric: str) -> str:
        return number(metric, self.metrics[metric].value) if metric in self.metrics else ""

    def interval(self, metric: str) -> str:
        estimate = self.metrics.get(metric)
        if estimate is None or math.isnan(estimate.low):
            return ""
        digits = int(estimate.high - estimate.low < 0.1)  # a decimal would only crowd a wide one
        separator = " to " if estimate.low < 0 else "–"
        return number(metric, estimate.low, digits) + separator + number(metric, estimate.high, digits)

    @property
    def count(self) -> str:
        if self.kind is LineKind.PAPER:
            return ""
        scored = f"{len(self.result.scores):,}"
        return f"{scored} of {self.result.total:,}" if self.result.partial else scored


@dataclass(frozen=True)
class EditorTable:
    """The runs of one model on the same records."""

    title: str
    lines: list[Line]

    @property
    def metrics(self) -> list[str]:
        return [name for name in METRICS if any(name in line.metrics for line in self.lines)]

    @property
    def notes(self) -> list[str]:
        notes = [note for line in self.lines if line.kind is LineKind.RUN for note in line.result.notes]
        if any(line.kind is LineKind.PAPER for line in self.lines):
            notes.append(PAPER_NOTE)
        return list(dict.fromkeys(notes))


def _with_paper(line: Line, method: str) -> list[Line]:
    paper = {name: Estimate(value, math.nan, math.nan) for name, value in published(line.result, method).items()}
    return [line, Line("   paper", paper, line.result, LineKind.PAPER)] if paper else [line]


def _place(result: EditingResult) -> tuple[int, str]:
    """The unedited model first, then the editors as they are listed."""
    methods = [UNEDITED, *EDITORS]
    rank = methods.index(result.method) if result.method in methods else len(methods)
    return rank, result.run.title


def _table(results: Iterable[EditingResult]) -> EditorTable:
    in_order = sorted(results, key=_place)
    fullest = max(in_order, key=lambda result: len(result.scores))
    lines = []
    if in_order[0].method != UNEDITED:
        lines += _with_paper(Line("Unedited", fullest.unedited, fullest, LineKind.BEFORE), UNEDITED)
    for result in in_order:
        lines += _with_paper(Line(result.run.editor_title, result.metrics, result), result.method)
    run = fullest.run
    title = " · ".join(filter(None, (run.contestant.label, run.data_title, run.about.source)))
    return EditorTable(title, lines)


def editor_tables(results: Iterable[EditingResult]) -> list[EditorTable]:
    """Newest first."""
    groups = defaultdict(list)
    for result in sorted(results, key=lambda result: result.run.started, reverse=True):
        groups[result.run.contestant.key, result.about.task, result.run.data_digest].append(result)
    return list(map(_table, groups.values()))
