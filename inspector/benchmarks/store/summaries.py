"""A run's figures without its items, so that thousands of runs can be listed at once."""

import json
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from inspector.benchmarks.caveats import Caveat
from inspector.benchmarks.editors.results import AnyResult
from inspector.benchmarks.items import DatasetInfo
from inspector.benchmarks.results import Result
from inspector.benchmarks.runs import Run
from inspector.stats import Estimate
from inspector.storage.serialization import plain, typed

MAX_CHARTED = 60
MAX_CHARTED_ITEMS = 200_000


@dataclass(frozen=True, eq=False, kw_only=True)
class _Figures:
    """The part of a summary that is stored as one."""

    done: int
    total: int
    partial: bool
    metrics: dict[str, Estimate]  # the headline first
    caveats: list[Caveat]
    chance: float | None
    subtasks: int  # in the data, scored or not
    sources: dict[str, tuple[int, int]]  # of a bank: the right answers and the questions from each


@dataclass(frozen=True, eq=False, kw_only=True)
class RunSummary(_Figures):
    run: Run

    @property
    def about(self) -> DatasetInfo:
        return self.run.about

    @property
    def notes(self) -> list[str]:
        return list(map(str, self.caveats))

    def dumps(self) -> str:
        figures = plain(self)
        del figures["run"]
        return json.dumps(figures)

    @staticmethod
    def loads(run: Run, text: bytes) -> "RunSummary":
        """Raises one of `MISSHAPEN` also for an earlier release's, which is then worked out again."""
        figures = typed(json.loads(text), _Figures)
        if not figures.metrics and not run.about.kind.makes_edits:
            raise ValueError(figures)
        return RunSummary(run=run, **vars(figures))


def _by_source(result: Result) -> dict[str, tuple[int, int]]:
    questions = Counter(item.group for item in result.items)
    right = Counter(item.group for item, hit in zip(result.items, result.columns.correct, strict=True) if hit)
    return {source: (right[source], count) for source, count in questions.items()}


def summarise(result: AnyResult) -> RunSummary:
    subtasks = set()
    sources = {}
    if isinstance(result, Result):
        subtasks = {item.group.partition("/")[0] for item in result.dataset.items}
        if result.about.task == "bank":
            sources = _by_source(result)
    return RunSummary(
        run=result.run,
        done=len(result.scores),
        total=result.total,
        partial=result.partial,
        metrics=result.metrics,
        caveats=list(result.caveats()),
        chance=result.chance,
        subtasks=len(subtasks),
        sources=sources,
    )


def newest(summaries: Collection[RunSummary], bases: Mapping[str, str]) -> list[RunSummary]:
    """As many recent results as can be charted item by item, with the originals and bases that they are set against."""
    newest_first = sorted(summaries, key=lambda summary: summary.run.started, reverse=True)
    recent = set()
    baselines = set()  # data, with an original's identity or a base's name
    items = 0
    for summary in newest_first[:MAX_CHARTED]:
        if items >= MAX_CHARTED_ITEMS:
            break
        items += summary.done
        recent.add(summary)
        model = summary.run.contestant
        baselines.add((summary.about, model.identity if model.edits else bases.get(model.name)))

    def is_baseline(summary: RunSummary) -> bool:
        model = summary.run.contestant
        return not model.edits and any((summary.about, name) in baselines for name in (model.identity, model.name))

    return [
        summary
        for summary in reversed(newest_first)
        if summary in recent or is_baseline(summary) or summary.about.kind.makes_edits
    ]
