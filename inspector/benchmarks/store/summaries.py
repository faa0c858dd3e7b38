"""A run's figures without its items, so that thousands of runs can be listed at once."""

import dataclasses
import json
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import cast

from inspector.benchmarks.editors.results import AnyResult
from inspector.benchmarks.items import DatasetInfo
from inspector.benchmarks.results import Result, Run
from inspector.stats import Estimate
from inspector.storage.serialization import typed

MAX_CHARTED, MAX_CHARTED_ITEMS = 60, 200_000


@dataclass(frozen=True, eq=False)
class RunSummary:
    run: Run
    done: int
    total: int
    partial: bool
    metrics: dict[str, Estimate]  # the headline first
    notes: list[str]
    chance: float | None
    subtasks: int  # in the data, scored or not
    sources: dict[str, tuple[int, int]]  # of a bank: the right answers and the questions from each

    @property
    def about(self) -> DatasetInfo:
        return self.run.about

    def dumps(self) -> str:
        metrics = {name: list(vars(each).values()) for name, each in self.metrics.items()}
        return json.dumps({name: value for name, value in vars(self).items() if name != "run"} | {"metrics": metrics})

    @staticmethod
    def loads(run: Run, text: bytes) -> "RunSummary":
        fields = json.loads(text)
        names = Estimate.__dataclass_fields__
        fields["metrics"] = {name: dict(zip(names, each, strict=True)) for name, each in fields["metrics"].items()}
        types = {field.name: field.type for field in dataclasses.fields(RunSummary) if field.name != "run"}
        summary = RunSummary(run, **{name: typed(fields[name], cast(type, kind)) for name, kind in types.items()})
        if not summary.metrics and run.about.kind != "edits":
            raise ValueError(fields)
        return summary


def summarise(result: AnyResult) -> RunSummary:
    figures = result.run, len(result.scores), result.total, result.partial, result.metrics, result.notes
    if not isinstance(result, Result):
        return RunSummary(*figures, None, 0, {})
    sources = {}
    if result.about.task == "bank":
        right = Counter(item.group for item, hit in zip(result.items, result.columns.correct, strict=True) if hit)
        sources = {name: (right[name], n) for name, n in Counter(item.group for item in result.items).items()}
    subtasks = {item.group.partition("/")[0] for item in result.dataset.items}
    return RunSummary(*figures, result.chance, len(subtasks), sources)


def newest(summaries: Collection[RunSummary], bases: Mapping[str, str]) -> list[RunSummary]:
    """As many recent results as can be charted item by item, with the originals and bases that they are set against."""
    ranked = sorted(summaries, key=lambda each: each.run.started, reverse=True)
    sizes = accumulate((each.done for each in ranked), initial=0)
    recent = {each for each, size in zip(ranked[:MAX_CHARTED], sizes, strict=False) if size < MAX_CHARTED_ITEMS}
    models = [(each.about, each.run.contestant) for each in recent]
    against = {(about, model.identity if model.edits else bases.get(model.name)) for about, model in models}

    def is_wanted(summary: RunSummary) -> bool:
        model = summary.run.contestant
        return not model.edits and bool({(summary.about, model.identity), (summary.about, model.name)} & against)

    return [each for each in reversed(ranked) if each in recent or is_wanted(each) or each.about.kind == "edits"]
