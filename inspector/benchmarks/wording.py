"""Results in words, the same in the window and the terminal."""

import math

from inspector.benchmarks.comparisons import Bar, Difference, Panel, outliers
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
    return f"{value:.2e}" if value >= 1e7 else f"{value:,.{2 if value < 100 else 1 if value < 1000 else 0}f}"


def interval(metric: str, estimate: Estimate) -> str:
    if math.isnan(estimate.low):
        return "too few for an interval"
    return f"{number(metric, estimate.low).rstrip('%')}–{number(metric, estimate.high).rstrip('%')}"


def score(metric: str, estimate: Estimate) -> str:
    return f"{number(metric, estimate.value)} ({interval(metric, estimate)})"


def count(summary: RunSummary) -> str:
    return f"{summary.done:,}" + (f" of {summary.total:,}, partial" if summary.partial else "")


def bar(panel: Panel, bar: Bar) -> str:
    figure, scored = score(panel.metric, bar.estimate), len(bar.result.scores)
    if bar.result.about.is_text:
        figure = (
            f"median {score('perplexity', bar.median)}, {figure} bits/byte" if bar.median else f"{figure} bits/byte"
        )
    return f"{figure}, n = {bar.n:,}" + f" of {scored:,}" * (bar.n < scored) + ", partial" * bar.result.partial


def _signed(values: Estimate, scale: float, digits: int, unit: str, less: float = 0) -> str:
    value, low, high = (
        f"{round(scale * (each - less), digits) + 0:+.{digits}f}".replace("-", "−") for each in vars(values).values()
    )
    return f"{value}{unit}" + ("" if math.isnan(values.low) else f" ({low} to {high})")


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
    names = {"language": difference.before.about.edition, "edited": "the original"}
    return names.get(difference.kind, difference.before.run.contestant.label)


def basis(difference: Difference) -> str:
    partial = difference.before.partial or difference.after.partial
    return f"{difference.n:,} {'unpaired' if difference.keys is None else 'paired'}" + ", partial" * partial


def sentence(difference: Difference) -> str:
    after = difference.after
    return (
        f"{after.run.contestant.label} on {after.run.title}, {after.about.edition}, against {against(difference)}: "
        f"{change(difference)}, {verdict(difference)} (n = {basis(difference)})."
    )


def warnings(panel: Panel) -> list[str]:
    compared = {each.after for each in panel.differences if each.kind == "language"}
    results = [bar.result for bar in panel.bars]
    in_english = {result.run.contestant.key for result in results if result.about.language == "en"}
    alone = (each for each in results if each.about.language != "en" and each.run.contestant.key in in_english)
    unmatched = dict.fromkeys(each.about.edition for each in alone if each not in compared)
    return [f"{name} shares no items with the English data, so no gap is given." for name in unmatched] + [
        f"{result.run.contestant.label} has {factor:,.0f} times the others' perplexity on {result.about.edition}. "
        "It may be damaged, very sharply tuned, or missing its start token. Bits per byte compare across tokenizers."
        for result, factor in outliers(panel)
    ]
