"""The figures that a lesson's text can quote and its claims can test, measured from what the window shows."""

import operator
import re
from collections.abc import Mapping, Sequence

import numpy as np

from inspector.benchmarks.results import Result
from inspector.editing.evaluation.report_card_results import Card, EditorComparison
from inspector.editing.methods.registry import EDITORS
from inspector.editing.results import Comparison
from inspector.errors import InspectorError
from inspector.facts.fact import NEIGHBOUR, PARAPHRASE
from inspector.formatting import percent, signed_percent
from inspector.tracing.results import KINDS, Lens, Severed, Trace
from inspector.tracing.roles import TraceDifference

type Figures = dict[str, float]
_CARD = ("took", "paraphrases", "neighbours", "perplexity")


def _editor_figure(method: str, name: str) -> str:
    """Claims have only letters and underscores in their names, so that of FT+L begins with ftl."""
    return f"{re.sub('[^a-z]', '', method)}_{name}"


NAMES = {
    "grids": (
        "clean",
        "corrupted",
        "tokens",
        "layers",
        *(f"{kind}_{place}{of}" for kind in KINDS for place in ("subject", "last") for of in ("", "_layer")),
    ),
    "severed": ("intact", "without_mlp", "without_attention"),
    "lens": ("lead_layer", "layers"),
    "compare": ("before", "after"),
    "generations": (*_CARD, "said"),
    "editors": tuple(_editor_figure(method, name) for method in EDITORS for name in _CARD),
    "benchmark": tuple(
        f"{name}_{language}" for name in ("bits", "bytes", "choices", "pairs") for language in ("en", "de")
    ),
}
_TESTS = {"<": operator.lt, "<=": operator.le, "=": operator.eq, ">=": operator.ge, ">": operator.gt}
_SIDE = r"\s*(?:(-?\d+(?:\.\d+)?)(?:\s*\*\s*([a-z_]+))?|([a-z_]+))\s*"
_CLAIM = re.compile(rf"{_SIDE}(<=|>=|<|>|=){_SIDE}")
_QUOTED = re.compile(r"\{(\w+)\}")


def check_names(page: str, text: str, claims: Sequence[str]) -> None:
    names = _QUOTED.findall(text)
    for claim in claims:
        if not _CLAIM.fullmatch(claim):
            raise InspectorError(f"“{claim}” is not a claim. Write it like “clean > 2 * corrupted”.")
        names += re.findall("[a-z_]+", claim)
    if unknown := [name for name in names if name not in NAMES[page]]:
        raise InspectorError(f"The page {page} has no figure “{unknown[0]}”. It has: {', '.join(NAMES[page])}.")


def holds(claim: str, figures: Mapping[str, float]) -> bool:
    """A claim about a figure that was not measured does not hold."""

    def side(number: str | None, scaled: str | None, name: str | None) -> float:
        factor = float(number or 1)
        figure = scaled or name
        return factor * figures.get(figure, np.nan) if figure else factor

    match = _CLAIM.fullmatch(claim)
    assert match is not None
    left = side(*match.group(1, 2, 3))
    right = side(*match.group(5, 6, 7))
    return bool(_TESTS[match[4]](left, right))


def _worded(name: str, value: float) -> str:
    if name.endswith(("layer", "layers", "tokens")):
        return f"{value:.0f}"
    if name.startswith(("bits", "bytes")):
        return f"{value:.1f}"
    return signed_percent(value) if name.endswith("perplexity") else percent(value)


def filled(text: str, figures: Mapping[str, float]) -> str:
    return _QUOTED.sub(lambda name: _worded(name[1], figures[name[1]]) if name[1] in figures else "…", text)


def of_trace(trace: Trace) -> Figures:
    """A place's figure is the largest share of the total effect that one of its cells brings back."""
    figures = {"clean": trace.p_clean, "corrupted": trace.p_corrupted, "tokens": len(trace.prompt.ids)}
    for kind, grid in trace.grids.items():
        for place, token in ("subject", trace.prompt.subject_span[1] - 1), ("last", -1):
            shares = np.nan_to_num(grid.effect[token]) / (trace.total_effect or np.inf)
            figures |= {
                f"{kind}_{place}": float(shares.max()),
                f"{kind}_{place}_layer": int(shares.argmax()),
                "layers": len(shares),
            }
    return figures


def of_severed(severed: Severed) -> Figures:
    lower = severed.lower_means
    return {"intact": lower["intact"], "without_mlp": lower["mlp"], "without_attention": lower["attention"]}


def of_lens(lens: Lens) -> Figures:
    figures: Figures = {"layers": lens.sayings["hidden"].answer.shape[1]}
    if lens.lead_layer is not None:
        figures["lead_layer"] = lens.lead_layer
    return figures


def of_difference(difference: TraceDifference) -> Figures:
    return {"before": difference.before.p_clean, "after": difference.after.p_clean}


def of_card(card: Card, comparisons: Sequence[Comparison] = ()) -> Figures:
    kinds = {"paraphrases": card.of_kind(PARAPHRASE), "neighbours": card.of_kind(NEIGHBOUR)}
    figures = {name: float(np.mean([probe.passed for probe in probes])) for name, probes in kinds.items() if probes}
    figures |= {"took": float(all(card.held)), "perplexity": card.perplexity_change or 0}
    if comparisons:
        target = card.edit.facts[0].target.strip()
        figures["said"] = float(np.mean([target in pair.after for pair in comparisons]))
    return figures


def of_editor_comparison(comparison: EditorComparison) -> Figures:
    cards = {trial.method: of_card(trial.card) for trial in comparison.attempts if trial.card}
    return {_editor_figure(method, name): value for method, card in cards.items() for name, value in card.items()}


def of_results(results: Sequence[Result]) -> Figures:
    figures = {}
    for result in results:
        language = result.about.language
        columns = result.columns
        if result.about.is_text:
            figures[f"bits_{language}"] = result.metrics["bits_per_byte"].value
            figures[f"bytes_{language}"] = float(columns.bytes.sum() / columns.tokens.sum())
        else:
            figures[f"{result.about.task}_{language}"] = result.metrics["accuracy"].value
    return figures
