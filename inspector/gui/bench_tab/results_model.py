"""The results that the tab's pages show: a summary of each, and the items of the few that are in view."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

from PySide6.QtCore import QObject, Signal

from inspector.benchmarks.comparisons import Panel, panels
from inspector.benchmarks.editors.results import AnyResult, EditingResult
from inspector.benchmarks.results import Result
from inspector.benchmarks.runs import Run
from inspector.benchmarks.store.store import Store
from inspector.benchmarks.store.summaries import RunSummary, newest, summarise
from inspector.errors import InspectorError
from inspector.gui.core.runner import Runner
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.jobs import Job, Progress
from inspector.ledger import checkpoints
from inspector.ledger.checkpoints import Checkpoint
from inspector.ledger.standings import LedgerIndex

MAX_NAMED = 4  # of the damaged results


def _summarise(store: Store, runs: Sequence[Run]) -> Job[list[RunSummary]]:
    summaries = []
    for number, run in enumerate(runs):
        yield Progress("Summarising stored results", number / len(runs))
        summaries.append(store.summarise(run))
    return list(filter(None, summaries))


def _read_items(store: Store, runs: Sequence[Run]) -> Job[list[AnyResult]]:
    results = []
    for number, run in enumerate(runs):
        yield Progress("Reading stored results", number / len(runs))
        if result := store.result(run):
            summarise(result)  # so that its figures are worked out here, off the window's thread
            results.append(result)
    return results


class StoredResults(QObject):
    changed = Signal()
    bases_changed = Signal()
    failed = Signal(str)

    def __init__(self, runner: Runner, parent: QObject) -> None:
        super().__init__(parent)
        self._runner = runner
        self.summaries: dict[str, RunSummary] = {}  # by their runs' keys
        self.runs: dict[str, AnyResult] = {}  # those that were read item by item
        self.checkpoints: list[Checkpoint] = []
        self.bases: dict[str, str] = {}
        self.normalised = False
        self._stamp = 0  # of the database when it was last read
        self._opened: str | None = None  # the key of a run that is wanted however old it is
        self._asked: set[str] = set()
        self._only: Callable[[Run], bool] | None = None

    @property
    def results(self) -> dict[str, Result]:
        return {key: result for key, result in self.runs.items() if isinstance(result, Result)}

    @property
    def editing(self) -> dict[str, EditingResult]:
        return {key: result for key, result in self.runs.items() if isinstance(result, EditingResult)}

    @property
    def is_reading(self) -> bool:
        return self._runner.is_busy(Lane.RESULTS, Lane.SUMMARIES)

    @cached_property
    def panels(self) -> list[Panel]:
        return panels(self.results.values(), self.bases, self.normalised)

    @cached_property
    def register(self) -> LedgerIndex:
        return LedgerIndex(list(self.summaries.values()), self.checkpoints)

    def read(self, force: bool = False) -> None:
        """Take in what is stored, which the command line or another window may have added to."""
        stamp = Store().stamp
        if force or stamp != self._stamp:
            self._stamp = stamp
            self.attempt(self._read)

    def show_only(self, wanted: Callable[[Run], bool] | None) -> None:
        """Keep all other runs, and the checkpoints, off every page. None shows everything again."""
        self._only = wanted
        self._asked = set()
        self._runner.discard(Lane.RESULTS, Lane.SUMMARIES)
        self.summaries = {key: summary for key, summary in self.summaries.items() if self._is_shown(summary.run)}
        self._change()
        self.read(force=True)

    def open(self, key: str | None) -> None:
        self._opened = key

    def read_items(self) -> None:
        """Of the newest runs and the opened one."""
        wanted = self._in_view()
        missing = {key for key in wanted if key not in self.runs}
        if missing - self._asked:
            self._asked = missing
            runs = [self.summaries[key].run for key in wanted if key in missing]
            store = Store()
            task = WorkerTask(Lane.RESULTS, _read_items(store, runs), "Reading stored results")
            task.on_done = partial(self._take_items, store)
            task.on_error = self.failed.emit
            task.on_cancelled = self._asked.clear
            self._runner.submit(task)

    def put(self, result: AnyResult) -> None:
        if not self._is_shown(result.run):
            return
        if result.run.key not in self.summaries or not result.partial:
            self.attempt(self._read_checkpoints)  # opening one ties it to its weights
        self._keep(result)
        self._change()

    def set_normalised(self, normalised: bool) -> None:
        self.normalised = normalised
        self._change()

    def mark_adapted(self, model: str, base: str | None) -> None:
        self.amend(partial(Store().mark_adapted, model, base))

    def delete(self, runs: Sequence[Run]) -> None:
        self.amend(partial(Store().delete, *runs))

    def amend(self, change: Callable[[], object]) -> None:
        self.attempt(change)
        self.read(force=True)

    def attempt(self, action: Callable[[], object]) -> None:
        try:
            action()
        except InspectorError as error:
            self.failed.emit(str(error))

    def _keep(self, result: AnyResult) -> None:
        self.summaries[result.run.key] = summarise(result)
        self.runs[result.run.key] = result

    def _is_shown(self, run: Run) -> bool:
        return self._only is None or self._only(run)

    def _in_view(self) -> list[str]:
        keys = [summary.run.key for summary in newest(self.summaries.values(), self.bases)]
        return [*keys, self._opened] if self._opened in self.summaries and self._opened not in keys else keys

    def _read_checkpoints(self) -> None:
        self.checkpoints = [] if self._only else checkpoints.stored()

    def _read(self) -> None:
        """In this thread: summaries are small, and the worker may be busy importing torch."""
        store = Store()
        summaries, others = store.listing()
        self._name_damaged(store)
        summaries = [summary for summary in summaries if self._is_shown(summary.run)]
        others = [run for run in others if self._is_shown(run)]
        running = {run.key: self.summaries[run.key] for run in others if run.key in self.summaries}
        self.summaries = running | {summary.run.key: summary for summary in summaries}
        self.bases = store.adaptations()
        self._read_checkpoints()
        if others:
            task = WorkerTask(Lane.SUMMARIES, _summarise(store, others), "Reading stored results")
            task.on_done = partial(self._take_summaries, store)
            task.on_error = self.failed.emit
            self._runner.submit(task)
        self.bases_changed.emit()
        self._change()

    def _name_damaged(self, store: Store) -> None:
        if store.damaged and self._only is None:
            self.failed.emit("\n".join(list(store.damaged.values())[:MAX_NAMED]))

    def _take_summaries(self, store: Store, summaries: list[RunSummary]) -> None:
        self._name_damaged(store)
        for summary in summaries:
            known = self.summaries.get(summary.run.key)
            if known is None or known.done <= summary.done:
                self.summaries[summary.run.key] = summary
        self._change()

    def _take_items(self, store: Store, results: list[AnyResult]) -> None:
        self._name_damaged(store)
        self._asked -= {result.run.key for result in results}
        for result in results:
            if result.run.key in self.summaries and result.run.key not in self.runs:
                self._keep(result)
        self._change()

    def _change(self) -> None:
        current = ((key, self.runs[key]) for key in self._in_view() if key in self.runs)
        self.runs = {key: result for key, result in current if len(result.scores) == self.summaries[key].done}
        for name in "panels", "register":
            vars(self).pop(name, None)
        self.changed.emit()
