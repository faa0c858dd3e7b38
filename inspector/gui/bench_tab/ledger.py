"""The results that the tab's pages show: those that are stored, and those that are arriving."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain

from PySide6.QtCore import QObject, Signal

from inspector.benchmarks.comparisons import Panel, panels
from inspector.benchmarks.edit_results import AnyResult, EditingResult
from inspector.benchmarks.results import Result
from inspector.benchmarks.store import Store
from inspector.errors import InspectorError
from inspector.gui.runner import Runner
from inspector.gui.worker import Lane, Task
from inspector.jobs import Job, Progress


def _read_stored() -> Job[tuple[list[AnyResult], dict[str, str]]]:
    results: list[AnyResult] = []
    stored: Iterable[AnyResult] = chain(Store().results(), Store().editing_results())
    for result in stored:
        _ = result.metrics  # worked out here, off the window's thread
        results.append(result)
        yield Progress("Reading stored results")
    return results, Store().adaptations()


class Ledger(QObject):
    changed = Signal()
    bases_changed = Signal()
    failed = Signal(str)

    def __init__(self, runner: Runner, parent: QObject) -> None:
        super().__init__(parent)
        self._runner = runner
        self.runs: dict[str, AnyResult] = {}  # by their keys
        self.bases: dict[str, str] = {}
        self.normalised = False
        self._stamp = 0  # of the database when it was last read
        self._panels: list[Panel] | None = None

    @property
    def results(self) -> dict[str, Result]:
        return {key: result for key, result in self.runs.items() if isinstance(result, Result)}

    @property
    def editing(self) -> dict[str, EditingResult]:
        return {key: result for key, result in self.runs.items() if isinstance(result, EditingResult)}

    @property
    def panels(self) -> list[Panel]:
        if self._panels is None:
            self._panels = panels(self.results.values(), self.bases, self.normalised)
        return self._panels

    def read(self) -> None:
        """Take in what is stored, which the command line or another window may have added to."""
        stamp, self._stamp = self._stamp, Store().stamp
        if stamp == self._stamp:
            return
        self._runner.submit(
            Task(
                Lane.RESULTS,
                lambda _: _read_stored(),
                "Reading stored results",
                self._take,
                on_error=self.failed.emit,
                on_cancelled=self._forget_stamp,
            )
        )

    def put(self, result: AnyResult) -> None:
        self.runs[result.run.key] = result
        self._change()

    def set_normalised(self, normalised: bool) -> None:
        self.normalised = normalised
        self._change()

    def mark_adapted(self, model: str, base: str | None) -> None:
        if self.attempt(partial(Store().mark_adapted, model, base)):
            self.bases = Store().adaptations()
            self.bases_changed.emit()
            self._change()

    def delete(self, result: AnyResult) -> None:
        if self.attempt(partial(Store().delete, result.run)):
            del self.runs[result.run.key]
            self._change()

    def attempt(self, action: Callable[[], object]) -> bool:
        try:
            action()
        except InspectorError as error:
            self.failed.emit(str(error))
            return False
        return True

    def _take(self, stored: tuple[list[AnyResult], dict[str, str]]) -> None:
        self.runs = {result.run.key: result for result in stored[0]}
        self.bases = stored[1]
        self.bases_changed.emit()
        self._change()

    def _forget_stamp(self) -> None:
        self._stamp = 0

    def _change(self) -> None:
        self._panels = None
        self.changed.emit()
