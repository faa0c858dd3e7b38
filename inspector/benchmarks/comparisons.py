"""Setting results side by side: German against English, adapted against base, edited against original."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from inspector import stats
from inspector.benchmarks.results import Columns, Result
from inspector.stats import Estimate

Keys = frozenset[str] | None  # the items to use; None is all that each side has, unpaired


@dataclass(frozen=True, eq=False)
class Difference:
    """`after` less `before`: in accuracy, or for text in bits per byte, which compare across tokenizers."""

    kind: str  # "language", "adapted" or "edited"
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
        if self.kind != "edited" or not self.after.about.is_text:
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


def between_models(
    kind: str, before: Result, after: Result, within: Keys = None, normalised: bool = False
) -> Difference | None:
    """The difference on the same data, or None if no item has both scores."""
    if before.about.kind == "documents" and kind == "adapted" and before.dataset.digest != after.dataset.digest:
        return Difference(kind, before, after, None)  # another tokenizer cuts other windows
    keys = _shared(before, after)
    keys = keys if within is None else keys & within
    return Difference(kind, before, after, keys, normalised) if keys else None


def _is_translation(original: Result, other: Result) -> bool:
    """Nothing says that two files of a user's are parallel, except that their long items are long together."""
    if not _shared(original, other):
        return False
    if original.about.starter or original.about.alignment == original.about.family:
        return True
    pairs = zip(original.dataset.items, other.dataset.items, strict=False)
    lengths = np.log([[len(item.context) + sum(map(len, item.choices)) for item in pair] for pair in pairs])
    if len(lengths) < 4 or not lengths.std(axis=0).all():
        return False
    by_chance = math.tanh(2.33 / math.sqrt(len(lengths) - 3))  # reached by one unrelated pair of files in a hundred
    return bool(statistics.correlation(*lengths.T.tolist()) > max(by_chance, 0.5))


def _across_languages(results: Sequence[Result]) -> dict[Result, Keys]:
    """For each result, the items that its model has scored in every language and translation of the same data."""
    aligned = defaultdict(list)
    for result in results:
        aligned[result.run.contestant.key, result.about.alignment].append(result)
    keys: dict[Result, Keys] = dict.fromkeys(results)
    for group in aligned.values():
        english = [result for result in group if result.about.language == "en"]
        german = [result for result in group if result not in english]
        for original in reversed(english) if group[0].about.kind != "documents" else ():
            related = [each for each in german if keys[each] is None and _is_translation(original, each)]
            if related and (shared := _shared(original, *related)):
                keys |= dict.fromkeys([original, *related], shared)
    return keys


def _differences(
    results: Sequence[Result], keys: dict[Result, Keys], bases: Mapping[str, str], normalised: bool
) -> Iterator[Difference | None]:
    for after in results:
        model = after.run.contestant
        if after.about.language != "en":
            english = [each for each in results if each.run.contestant.key == model.key and each.about.language == "en"]
            if parallel := [each for each in english if keys[after] and keys[each] is keys[after]]:
                yield Difference("language", parallel[-1], after, keys[after], normalised)
            elif english and after.about.is_text:
                yield Difference("language", english[-1], after, None)
        for before in results:
            other = before.run.contestant
            if before.about != after.about or other.edits:
                continue
            if model.edits and other.unedited_key == model.unedited_key:
                yield between_models("edited", before, after, None, normalised)
            elif not model.edits and bases.get(model.name) == other.name:
                yield between_models("adapted", before, after, keys[after], normalised)


def _supersedes(later: Result, earlier: Result) -> bool:
    """Whether the same folder's weights were scored again after its tokenizer or config changed."""
    new, old = later.run.contestant, earlier.run.contestant
    return new.setup != old.setup and replace(new, setup=old.setup) == old and not later.partial


def panels(results: Iterable[Result], bases: Mapping[str, str], normalised: bool = False) -> list[Panel]:
    """A chart per task, newest first. Of one model's runs on a file, the longest on its newest content counts."""
    tasks: dict[str, dict[tuple[object, object], Result]] = {}
    for result in sorted(results, key=lambda result: result.run.started):
        tasks[result.run.title] = runs = tasks.pop(result.run.title, {})
        about, selection = result.about, result.run.selection
        model, data = result.run.contestant, (about.task, about.language, selection.paths, selection.text)
        for series, earlier in list(runs.items()):
            if series[1] == data and _supersedes(result, earlier):
                del runs[series]
        earlier_own = runs.get((model.key, data))
        if not earlier_own or earlier_own.about != about or len(result.scores) >= len(earlier_own.scores):
            runs[model.key, data] = result
    charts = []
    for title, runs in reversed(tasks.items()):
        chosen = list(runs.values())
        keys, by_length = _across_languages(chosen), normalised and chosen[0].about.kind == "questions"
        bars = []
        for result in sorted(chosen, key=lambda each: (each.run.contestant.label, each.about.language != "en")):
            columns = result.columns.of(keys[result])
            estimate = stats.ratio(*columns.bits_and_bytes) if result.about.is_text else columns.accuracy(by_length)
            median = stats.median(columns.perplexities) if result.about.kind == "sentences" else None
            bars.append(Bar(result, estimate, median, len(columns.keys)))
        metric = "bits_per_byte" if chosen[0].about.is_text else "accuracy_norm" if by_length else "accuracy"
        charts.append(Panel(title, metric, bars, list(filter(None, _differences(chosen, keys, bases, by_length)))))
    return charts


def outliers(panel: Panel) -> list[tuple[Result, float]]:
    """Models whose perplexity is an order of magnitude above the others' on the same text, with the factor."""

    def headline(result: Result) -> float:
        return next(iter(result.metrics.values())).value

    texts, found = [bar.result for bar in panel.bars if bar.result.about.is_text], []
    for result in texts:
        others = [headline(other) for other in texts if other is not result and other.about == result.about]
        if others and (factor := headline(result) / float(np.median(others))) >= 10:
            found.append((result, factor))
    return found
