"""Setting results side by side: German against English, adapted against base, edited against original."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from functools import cached_property

import numpy as np

from inspector import stats
from inspector.benchmarks.columns import Columns
from inspector.benchmarks.results import Result
from inspector.stats import Estimate

type Keys = frozenset[str] | None  # the items to use; None is all that each side has, unpaired

OUTLIER_FACTOR = 10
Z_99 = 2.33  # the normal distribution's 99th percentile


class Change(StrEnum):
    """What differs between two results."""

    LANGUAGE = auto()
    ADAPTED = auto()
    EDITED = auto()


@dataclass(frozen=True, eq=False)
class Difference:
    """`after` less `before`: in accuracy, or for text in bits per byte, which compare across tokenizers."""

    kind: Change
    before: Result
    after: Result
    keys: Keys
    normalised: bool = False

    @cached_property
    def sides(self) -> tuple[Columns, Columns]:
        return self.before.columns.of(self.keys), self.after.columns.of(self.keys)

    @property
    def n(self) -> int:
        return min(len(side.keys) for side in self.sides)

    @cached_property
    def estimate(self) -> Estimate:
        before, after = self.sides
        if self.after.about.is_text:
            return stats.ratio_difference(before.bits_and_bytes, after.bits_and_bytes, paired=self.keys is not None)
        return stats.paired_proportions(before.hits(self.normalised), after.hits(self.normalised), after.weights)

    @property
    def perplexity_ratio(self) -> Estimate | None:
        """Only an edit is sure to keep the tokens, and so the meaning of perplexity."""
        if self.kind is not Change.EDITED or not self.after.about.is_text:
            return None
        before, after = self.sides
        return stats.ratio_difference((before.loss, before.tokens), (after.loss, after.tokens), paired=True).exp()

    @cached_property
    def changes(self) -> list[tuple[str, float]]:
        """Items' keys with their change, worst first: ±1 where an answer flipped, or for text the bits per byte."""
        if self.keys is None:
            return []
        before, after = self.sides
        if self.after.about.is_text:
            change = np.divide(*after.bits_and_bytes) - np.divide(*before.bits_and_bytes)
            return [(after.keys[row], float(change[row])) for row in np.argsort(-change, kind="stable")]
        change = after.hits(self.normalised).astype(float) - before.hits(self.normalised)
        return [(after.keys[row], float(change[row])) for row in np.argsort(change, kind="stable") if change[row]]


@dataclass(frozen=True)
class Bar:
    result: Result
    estimate: Estimate  # accuracy, or bits per byte
    median: Estimate | None  # perplexity, for sentences
    n: int


@dataclass(frozen=True)
class Panel:
    """One task's chart."""

    title: str
    metric: str  # what the bars show
    bars: list[Bar]
    differences: list[Difference]


def _shared(*results: Result) -> frozenset[str]:
    return frozenset.intersection(*(frozenset(result.columns.keys) for result in results))


def _is_english(result: Result) -> bool:
    return result.about.language == "en"


def _between_models(change: Change, before: Result, after: Result, within: Keys, normalised: bool) -> Difference | None:
    """The difference on the same data, or None if no item has both scores."""
    if change is Change.ADAPTED and before.about.kind.has_windows and before.dataset.digest != after.dataset.digest:
        return Difference(change, before, after, None)  # another tokenizer cuts other windows
    keys = _shared(before, after)
    if within is not None:
        keys &= within
    return Difference(change, before, after, keys, normalised) if keys else None


def _is_translation(original: Result, other: Result) -> bool:
    """Nothing says that two files of a user's are parallel, except that their long items are long together."""
    if not _shared(original, other):
        return False
    is_public = original.about.alignment == original.about.family
    if original.about.starter or is_public:
        return True
    pairs = zip(original.dataset.items, other.dataset.items, strict=False)
    lengths = np.log([[item.characters for item in pair] for pair in pairs])  # (items, 2)
    if len(lengths) < 4 or not lengths.std(axis=0).all():
        return False
    # By Fisher's transformation, one unrelated pair of files in a hundred reaches this.
    by_chance = math.tanh(Z_99 / math.sqrt(len(lengths) - 3))
    return bool(statistics.correlation(*lengths.T.tolist()) > max(by_chance, 0.5))


def _across_languages(results: Sequence[Result]) -> dict[Result, Keys]:
    """For each result, the items that its model has scored in every language and translation of the same data."""
    aligned = defaultdict(list)
    for result in results:
        if not result.about.kind.has_windows:
            aligned[result.run.contestant.key, result.about.alignment].append(result)
    keys: dict[Result, Keys] = dict.fromkeys(results)
    for group in aligned.values():
        for original in filter(_is_english, reversed(group)):
            unmatched = (other for other in group if not _is_english(other) and keys[other] is None)
            translations = [other for other in unmatched if _is_translation(original, other)]
            if translations and (shared := _shared(original, *translations)):
                keys |= dict.fromkeys([original, *translations], shared)
    return keys


def _language_gap(after: Result, keys: dict[Result, Keys], normalised: bool) -> Difference | None:
    """Against the same model's newest English result."""
    model = after.run.contestant
    english = [result for result in keys if _is_english(result) and result.run.contestant.key == model.key]
    parallel = [result for result in english if keys[after] and keys[result] is keys[after]]
    if parallel:
        return Difference(Change.LANGUAGE, parallel[-1], after, keys[after], normalised)
    if english and after.about.is_text:
        return Difference(Change.LANGUAGE, english[-1], after, None)
    return None


def _differences(keys: dict[Result, Keys], bases: Mapping[str, str], normalised: bool) -> Iterator[Difference | None]:
    for after in keys:
        model = after.run.contestant
        if not _is_english(after):
            yield _language_gap(after, keys, normalised)
        for before in keys:
            other = before.run.contestant
            if before.about != after.about or other.edits:
                continue
            if model.edits and other.unedited_key == model.unedited_key:
                yield _between_models(Change.EDITED, before, after, None, normalised)
            elif not model.edits and bases.get(model.name) == other.name:
                yield _between_models(Change.ADAPTED, before, after, keys[after], normalised)


def _supersedes(later: Result, earlier: Result) -> bool:
    """Whether the same folder's weights were scored again after its tokenizer or config changed."""
    new = later.run.contestant
    old = earlier.run.contestant
    return new.setup != old.setup and replace(new, setup=old.setup) == old and not later.partial


def _current(results: Sequence[Result]) -> list[Result]:
    """Of one model's runs on a file, the longest on its newest content. `results` come oldest first."""
    kept: dict[tuple[object, object], Result] = {}  # by model and file
    for result in results:
        spec = result.run.selection
        file = result.about.task, result.about.language, spec.paths, spec.text
        for (model, other_file), earlier in list(kept.items()):
            if other_file == file and _supersedes(result, earlier):
                del kept[model, file]
        own = kept.get((result.run.contestant.key, file))
        if not own or own.about != result.about or len(result.scores) >= len(own.scores):
            kept[result.run.contestant.key, file] = result
    return list(kept.values())


def _bar(result: Result, keys: Keys, normalised: bool) -> Bar:
    columns = result.columns.of(keys)
    median = stats.median(columns.perplexities) if result.about.kind.has_sentences else None
    return Bar(result, result.estimate(columns, normalised), median, len(columns.keys))


def _panel(results: Sequence[Result], bases: Mapping[str, str], normalised: bool) -> Panel:
    first = results[0]
    normalised = normalised and first.about.kind.has_normalised
    keys = _across_languages(results)
    in_order = sorted(results, key=lambda result: (result.run.contestant.label, not _is_english(result)))
    return Panel(
        title=first.run.title,
        metric=first.compared_by(normalised),
        bars=[_bar(result, keys[result], normalised) for result in in_order],
        differences=list(filter(None, _differences(keys, bases, normalised))),
    )


def panels(results: Iterable[Result], bases: Mapping[str, str], normalised: bool = False) -> list[Panel]:
    """A chart per task, newest first. `bases` gives the name of each adapted model's base."""
    by_variant: dict[object, list[Result]] = {}
    for result in sorted(results, key=lambda result: result.run.started):
        earlier = by_variant.pop(result.run.variant, [])  # so that it moves to the end
        by_variant[result.run.variant] = [*earlier, result]
    return [_panel(_current(group), bases, normalised) for group in reversed(by_variant.values())]


def outliers(panel: Panel) -> list[tuple[Result, float]]:
    """Models whose perplexity is an order of magnitude above the others' on the same text, with the factor."""

    def headline(result: Result) -> float:
        return next(iter(result.metrics.values())).value

    texts = [bar.result for bar in panel.bars if bar.result.about.is_text]
    found = []
    for result in texts:
        others = [headline(other) for other in texts if other is not result and other.about == result.about]
        if others and (factor := headline(result) / float(np.median(others))) >= OUTLIER_FACTOR:
            found.append((result, factor))
    return found
