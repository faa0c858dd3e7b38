"""Editors' scores as a table, beside the unedited model's and the paper's. The same in the window and the terminal."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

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
_PUBLISHED = {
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
    model, task = result.run.contestant, result.about.task
    if model.edits or (result.run.protocol["sequential"] and method != UNEDITED):
        return {}
    if LOCALITY in result.rates:  # KnowEdit's records, which the paper did not use
        return {}
    rows: dict[str, tuple[float, ...]] = _PUBLISHED.get(
        (task, _IDENTITIES.get(model.identity, short_name(model.name))), {}
    )  # type: ignore[assignment]
    names = _ZSRE if task == "zsre" else _COUNTERFACT
    return {name: round(value / 100, 4) for name, value in zip(names, rows.get(method, ()), strict=False)}


def number(metric: str, value: float, digits: int = 1) -> str:
    if metric == "worst_perplexity_change":
        return signed_percent(value)
    if metric == "seconds_per_edit":
        return f"{value:.2f}"
    return f"{round(100 * value, digits) + 0:{'+' * metric.endswith('_change')}.{digits}f}".replace("-", "−")


@dataclass(frozen=True, eq=False)
class Line:
    name: str
    metrics: dict[str, Estimate]
    result: EditingResult  # that it comes from, or stands beside
    kind: str = "run"  # or "before", the same records unedited, or "paper"

    def value(self, metric: str) -> str:
        return number(metric, self.metrics[metric].value) if metric in self.metrics else ""

    def interval(self, metric: str) -> str:
        estimate = self.metrics.get(metric)
        if estimate is None or math.isnan(estimate.low):
            return ""
        digits = int(estimate.high - estimate.low < 0.1)  # a decimal would only crowd a wide one
        return (" to " if estimate.low < 0 else "–").join(
            number(metric, each, digits) for each in (estimate.low, estimate.high)
        )

    @property
    def count(self) -> str:
        scored = f"{len(self.result.scores):,}" + f" of {self.result.total:,}" * self.result.partial
        return "" if self.kind == "paper" else scored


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
        notes = [note for line in self.lines if line.kind == "run" for note in line.result.notes]
        return [*dict.fromkeys(notes), *[PAPER_NOTE] * any(line.kind == "paper" for line in self.lines)]


def _with_paper(line: Line, method: str) -> list[Line]:
    paper = {name: Estimate(value, math.nan, math.nan) for name, value in published(line.result, method).items()}
    return [line, *[Line("   paper", paper, line.result, "paper")] * bool(paper)]


def editor_tables(results: Iterable[EditingResult]) -> list[EditorTable]:
    """Newest first."""
    groups = defaultdict(list)
    for result in sorted(results, key=lambda each: each.run.started, reverse=True):
        groups[result.run.contestant.key, result.about.task, result.run.data_digest].append(result)
    found, order = [], [UNEDITED, *EDITORS]
    for runs in groups.values():
        runs.sort(key=lambda each: (order.index(each.method) if each.method in order else len(order), each.run.title))
        lines, fullest = [], max(runs, key=lambda each: len(each.scores))
        if runs[0].method != UNEDITED:
            lines += _with_paper(Line("Unedited", fullest.unedited, fullest, "before"), UNEDITED)
        for result in runs:
            lines += _with_paper(Line(result.run.editor_title, result.metrics, result), result.method)
        run = fullest.run
        found.append(
            EditorTable(" · ".join(filter(None, (run.contestant.label, run.data_title, run.about.source))), lines)
        )
    return found
