"""Results in words, the same in the window and the terminal."""

import math

from inspector.benchmarks.comparisons import Bar, Change, Difference, Panel, outliers
from inspector.benchmarks.store.summaries import RunSummary
from inspector.stats import Estimate

METRICS = {
    "accuracy": "Accuracy",
    "accuracy_norm": "Length-normalised",
    "median_perplexity": "Median perplexity",
    "perplexity": "Pooled perplexity",
    "bits_per_byte": "Bits per byte",
}
FOOTNOTE = "Brackets hold 95% intervals. Translations are scored on the items that both languages share."


def number(metric: str, value: float) -> str:
    if metric.startswith("accuracy"):
        return f"{value:.1%}"
    if metric == "bits_per_byte":
        return f"{value:.3f}"
    if value >= 1e7:
        return f"{value:.2e}"
    if value < 100:
        return f"{value:.2f}"
    return f"{value:,.1f}" if value < 1000 else f"{value:,.0f}"


def interval(metric: str, estimate: Estimate) -> str:
    if math.isnan(estimate.low):
        return "too few for an interval"
    return f"{number(metric, estimate.low).rstrip('%')}–{number(metric, estimate.high).rstrip('%')}"


def score(metric: str, estimate: Estimate) -> str:
    return f"{number(metric, estimate.value)} ({interval(metric, estimate)})"


def count(summary: RunSummary) -> str:
    return f"{summary.done:,}" + (f" of {summary.total:,}, partial" if summary.partial else "")


def bar(panel: Panel, bar: Bar) -> str:
    text = score(panel.metric, bar.estimate)
    if bar.result.about.is_text:
        text += " bits/byte"
    if bar.median:
        text = f"median {score('perplexity', bar.median)}, {text}"
    text += f", n = {bar.n:,}"
    if bar.n < len(bar.result.scores):
        text += f" of {len(bar.result.scores):,}"
    return f"{text}, partial" if bar.result.partial else text


def _signed(estimate: Estimate, scale: float, digits: int, unit: str, less: float = 0) -> str:
    def signed(value: float) -> str:
        rounded = round(scale * (value - less), digits) + 0  # the sum turns -0.0 into 0.0
        return f"{rounded:+.{digits}f}".replace("-", "−")

    text = signed(estimate.value) + unit
    return text if math.isnan(estimate.low) else f"{text} ({signed(estimate.low)} to {signed(estimate.high)})"


def change(difference: Difference) -> str:
    if ratio := difference.perplexity_ratio:
        return _signed(ratio, 100, 2, "% perplexity", less=1)
    if difference.after.about.is_text:
        return _signed(difference.estimate, 1, 3, " bits/byte")
    return _signed(difference.estimate, 100, 1, " points")


def verdict(difference: Difference) -> str:
    estimate = difference.estimate
    if not estimate.excludes_zero:
        return "no clear change"
    return "worse" if (estimate.value > 0) == difference.after.about.is_text else "better"


def against(difference: Difference) -> str:
    """What `after` is measured against."""
    match difference.kind:
        case Change.LANGUAGE:
            return difference.before.about.edition
        case Change.EDITED:
            return "the original"
        case Change.ADAPTED:
            return difference.before.run.contestant.label


def basis(difference: Difference) -> str:
    text = f"{difference.n:,} {'unpaired' if difference.keys is None else 'paired'}"
    return f"{text}, partial" if difference.before.partial or difference.after.partial else text


def sentence(difference: Difference) -> str:
    after = difference.after
    return (
        f"{after.run.contestant.label} on {after.run.title}, {after.about.edition}, against {against(difference)}: "
        f"{change(difference)}, {verdict(difference)} (n = {basis(difference)})."
    )


def warnings(panel: Panel) -> list[str]:
    compared = {difference.after for difference in panel.differences if difference.kind is Change.LANGUAGE}
    results = [bar.result for bar in panel.bars]
    in_english = {result.run.contestant.key for result in results if result.about.language == "en"}
    unmatched = dict.fromkeys(
        result.about.edition
        for result in results
        if result.about.language != "en" and result.run.contestant.key in in_english and result not in compared
    )
    no_gap = [f"{edition} shares no items with the English data, so no gap is given." for edition in unmatched]
    far_off = [
        f"{result.run.contestant.label} has {factor:,.0f} times the others' perplexity on {result.about.edition}. "
        "It may be damaged, very sharply tuned, or missing its start token. Bits per byte compare across tokenizers."
        for result, factor in outliers(panel)
    ]
    return no_gap + far_off
