"""Estimates with 95% intervals. All are closed forms, so that they can follow a run as it goes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Flags = NDArray[np.bool_]

Z = 1.959963984540054  # the normal distribution's 97.5th percentile
MAX_EXPONENT = 700  # beyond it, e^x is no longer a finite float


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float  # NaN where there are too few items for an interval
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0

    def exp(self) -> "Estimate":
        return Estimate(*np.exp(np.minimum([self.value, self.low, self.high], MAX_EXPONENT)).tolist())


def _effective(count: int, weights: Floats | None) -> float:
    """Kish's number of equally weighted items that would be as precise."""
    return count if weights is None else float(weights.sum() ** 2 / (weights**2).sum())


def proportion(hits: Flags, weights: Floats | None = None) -> Estimate:
    """Wilson's interval."""
    n = _effective(len(hits), weights)
    p = float(np.average(hits, weights=weights))
    if weights is not None:
        p = round(p, 14)  # so that ties tie
    centre = p + Z**2 / (2 * n)
    margin = Z * math.sqrt(p * (1 - p) / n + Z**2 / (4 * n**2))
    scale = 1 + Z**2 / n
    return Estimate(p, max((centre - margin) / scale, 0), min((centre + margin) / scale, 1))


def paired_proportions(before: Flags, after: Flags, weights: Floats | None = None) -> Estimate:
    """After less before, with the interval of Agresti and Min, which stays honest when few items flip."""
    count = _effective(len(before), weights)
    gained = count * float(np.average(after & ~before, weights=weights))
    lost = count * float(np.average(before & ~after, weights=weights))
    n = count + 2
    centre = (gained - lost) / n
    margin = Z * math.sqrt(gained + lost + 1 - (gained - lost) ** 2 / n) / n
    return Estimate((gained - lost) / count, max(centre - margin, -1), min(centre + margin, 1))


def median(values: Floats) -> Estimate:
    """Between two order statistics, which needs no assumption about the distribution."""
    from scipy import special  # not before the window shows

    ranked = np.sort(values)
    n = len(values)
    outside = int(np.searchsorted(special.bdtr(np.arange(n // 2 + 1), n, 0.5), 0.025, side="right"))
    value = float(np.median(ranked))
    if not outside:
        return Estimate(value, math.nan, math.nan)
    return Estimate(value, float(ranked[outside - 1]), float(ranked[n - outside]))


def _influence(numerators: Floats, denominators: Floats) -> tuple[float, Floats]:
    """A ratio of sums, and each item's first-order effect on it."""
    value = float(numerators.sum() / denominators.sum())
    return value, (numerators - value * denominators) / denominators.mean()


def _around(value: float, *influences: Floats) -> Estimate:
    """Student's interval, from the items' influences in one or more independent samples."""
    from scipy import special

    n = min(map(len, influences))
    if n < 2:
        return Estimate(value, math.nan, math.nan)
    variance = sum(influence.var(ddof=1) / len(influence) for influence in influences)
    margin = float(special.stdtrit(n - 1, 0.975)) * math.sqrt(variance)
    return Estimate(value, value - margin, value + margin)


def _within(estimate: Estimate, lowest: float, highest: float) -> Estimate:
    return Estimate(*np.clip([estimate.value, estimate.low, estimate.high], lowest, highest).tolist())


def mean(values: Floats, lowest: float = -math.inf, highest: float = math.inf) -> Estimate:
    return _within(_around(float(values.mean()), values), lowest, highest)


def means(table: Floats) -> tuple[Floats, Floats, Floats]:
    """`mean` along the first axis, as its value, low and high. NaN marks a missing value."""
    from scipy import special

    n = (~np.isnan(table)).sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        value = np.nansum(table, axis=0) / n
        margin = special.stdtrit(n - 1, 0.975) * np.sqrt(np.nansum((table - value) ** 2, axis=0) / (n - 1) / n)
    return value, value - margin, value + margin


def rate(shares: Floats) -> Estimate:
    """The mean of each item's share of successes."""
    return proportion(shares == 1) if np.isin(shares, (0, 1)).all() else mean(shares, 0, 1)


def harmonic_mean(columns: Sequence[Floats]) -> Estimate:
    """Of the columns' means, by the delta method over items. NaN marks an item that a column lacks."""
    means = [float(np.nanmean(column)) for column in columns]
    if min(means) == 0:
        return Estimate(0, math.nan, math.nan)
    value = len(means) / sum(1 / average for average in means)
    influence = sum(
        np.nan_to_num(column - average) / np.mean(~np.isnan(column)) * (value / average) ** 2 / len(means)
        for column, average in zip(columns, means, strict=True)
    )
    estimate = _within(_around(value, np.asarray(influence)), 0, 1)
    return estimate if estimate.low != estimate.high else Estimate(value, math.nan, math.nan)


def ratio(numerators: Floats, denominators: Floats) -> Estimate:
    """A ratio of sums, such as loss per token, by the delta method over items."""
    estimate = _around(*_influence(numerators, denominators))
    return replace(estimate, low=max(estimate.low, 0))


def ratio_difference(before: tuple[Floats, Floats], after: tuple[Floats, Floats], paired: bool) -> Estimate:
    old, old_influence = _influence(*before)
    new, new_influence = _influence(*after)
    if paired:
        return _around(new - old, new_influence - old_influence)
    return _around(new - old, old_influence, new_influence)
