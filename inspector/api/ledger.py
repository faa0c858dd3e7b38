"""The ledger from Python. See docs/ledger.md."""

import logging
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from inspector.benchmarks.banks.bank import Bank, open_bank
from inspector.benchmarks.banks.review import apply_verdicts, export_candidates, freeze
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.store.store import Store
from inspector.benchmarks.tasks.registry import SIX_AXES, task_named
from inspector.engine.requests.benchmarks import BenchQueueRequest, QueuedModel
from inspector.errors import InspectorError
from inspector.jobs import Progress, finish
from inspector.ledger import archive, checkpoints, discovery
from inspector.ledger.checkpoints import Checkpoint
from inspector.ledger.standings import LedgerIndex, Standings
from inspector.storage.files import check_destination, check_writable
from inspector.storage.paths import PathLike, user_path

log = logging.getLogger(__name__)

Chosen = Iterable[Checkpoint] | PathLike | int  # or what `Ledger.checkpoints` takes


def _selections(tasks: str | Iterable[str], data: PathLike | None, options: dict[str, Any]) -> list[TaskSpec]:
    """A task is a name, which reads `data`, or NAME=PATH."""
    chosen = []
    for task in [tasks] if isinstance(tasks, str) else tasks:
        name, _, own = task.partition("=")
        paths = (str(user_path(place).resolve()),) if (place := own or data) else ()
        chosen.append(TaskSpec(task_named(name.lower()).name, paths, **options))
    return chosen


class Ledger:
    """Checkpoints with their labels and their stored results. It needs torch only to score."""

    def __init__(self, on_progress: Callable[[Progress], None] | None = None) -> None:
        self.on_progress = on_progress

    def checkpoints(self, matching: PathLike | int = "*") -> list[Checkpoint]:
        """Those in a folder, or whose run, recipe, name or number matches a pattern."""
        pattern, stored = str(matching), checkpoints.stored()
        texts = ((each, (each.run, each.recipe, each.name, str(each.id))) for each in stored)
        found = [each for each, own in texts if any(text == pattern or fnmatchcase(text, pattern) for text in own)]
        folder = user_path(pattern).resolve()
        found = found or [each for each in stored if pattern and each.here and Path(each.name).is_relative_to(folder)]
        if not found and matching != "*":
            raise InspectorError(f"No checkpoint has the run, recipe, name or number “{matching}”.")
        return found

    def add(self, place: PathLike, cohort: str | None = None) -> list[Checkpoint]:
        """List the checkpoints in a folder, or a hub id's revisions. Returns those that are new."""
        return discovery.add(discovery.find(os.fspath(place)), cohort)

    def label(self, chosen: Chosen, *, words_per_step: float | None = None, **labels: Any) -> None:
        ids = {each.id for each in self._chosen(chosen)}
        if isinstance(labels.get("exposure"), str):
            labels["exposure"] = checkpoints.parse_words(labels["exposure"])
        if words_per_step is not None:
            discovery.count_steps(ids, words_per_step)
        checkpoints.relabel(ids, **labels)

    def remove(self, chosen: Chosen) -> None:
        checkpoints.remove({each.id for each in self._chosen(chosen)})

    def score(
        self,
        tasks: str | Iterable[str] = SIX_AXES,
        data: PathLike | None = None,
        *,
        chosen: Chosen = "*",
        device: str | None = None,
        **options: Any,
    ) -> list[str]:
        """Score checkpoints in turn, reusing what is stored. What fails is skipped, and returned in words."""
        selections = _selections(tasks, data, options)
        if not (names := [each.name for each in self._chosen(chosen) if each.here]):
            raise InspectorError("No checkpoint on this computer is listed. Add a folder of them first.")
        from inspector.engine.engine import Engine  # which imports torch

        problems = []

        def watch(progress: Progress) -> None:
            if progress.warning:
                problems.append(progress.warning)
            if self.on_progress:
                self.on_progress(progress)

        request = BenchQueueRequest(models=tuple(map(QueuedModel, names)), specs=tuple(selections), device=device)
        finish(Engine().run(request), watch)
        return list(dict.fromkeys(problems))

    def register(self) -> LedgerIndex:
        store = Store()
        summaries = store.summaries()
        for problem in store.damaged.values():
            log.warning(problem)
        return LedgerIndex(summaries, checkpoints.stored())

    def standings(self, measure: str | None = None, cohort: str | None = None, data: Collection[str] = ()) -> Standings:
        return self.register().standings(measure, cohort, data)

    def export(self, path: PathLike, *, replace: bool = False) -> str:
        check_destination(user_path(path), replace)
        return finish(archive.export_ledger(user_path(path)), self.on_progress)

    def merge(self, path: PathLike) -> str:
        return finish(archive.import_ledger(user_path(path)), self.on_progress)

    def freeze_bank(
        self, path: PathLike, tasks: str | Iterable[str], data: PathLike | None = None, **options: Any
    ) -> Bank:
        check_writable(user_path(path))
        bank = finish(freeze(Path(path).stem, _selections(tasks, data, options)), self.on_progress)
        bank.save(user_path(path))
        return bank

    def export_candidates(self, bank: PathLike, path: PathLike) -> None:
        export_candidates(open_bank(user_path(bank)), user_path(path))

    def apply_verdicts(
        self, bank: PathLike, reviews: PathLike | Sequence[PathLike], path: PathLike, blank: str | None = None
    ) -> Bank:
        files = [user_path(each) for each in ([reviews] if isinstance(reviews, str | os.PathLike) else reviews)]
        kept = apply_verdicts(open_bank(user_path(bank)), files, Path(path).stem, blank)
        kept.save(user_path(path))
        return kept

    def _chosen(self, chosen: Chosen) -> Iterable[Checkpoint]:
        return self.checkpoints(chosen) if isinstance(chosen, str | os.PathLike | int) else chosen
