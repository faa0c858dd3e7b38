"""The ledger from Python. See docs/ledger.md."""

from inspector import lazy

__lazy_modules__ = lazy.EVERYTHING

import logging
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from types import EllipsisType
from typing import Any

from inspector.benchmarks.bank_review import apply_verdicts, export_candidates, freeze
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.store.store import Store
from inspector.benchmarks.tasks.bank import Bank, open_bank
from inspector.benchmarks.tasks.registry import SIX_AXES, task_named
from inspector.engine.engine import Engine
from inspector.engine.requests.base import absolute
from inspector.engine.requests.benchmarks import BenchQueueRequest, QueuedModel
from inspector.errors import InspectorError
from inspector.jobs import Progress, finish
from inspector.ledger import archive, checkpoints, discovery
from inspector.ledger.checkpoints import Checkpoint
from inspector.ledger.standings import LedgerIndex, Standings
from inspector.storage.files import check_destination, check_writable
from inspector.storage.paths import PathLike, user_path

log = logging.getLogger(__name__)

type Chosen = Iterable[Checkpoint] | PathLike | int  # or what `Ledger.checkpoints` takes


def _specs(tasks: str | Iterable[str], data: PathLike | None, **options: Any) -> list[TaskSpec]:
    """A task is a name, which reads `data`, or NAME=PATH."""
    specs = []
    for task in [tasks] if isinstance(tasks, str) else tasks:
        name, _, own_data = task.partition("=")
        place = own_data or data
        paths = (absolute(place),) if place else ()
        specs.append(TaskSpec(task_named(name.lower()).name, paths, **options))
    return specs


def _matches(checkpoint: Checkpoint, pattern: str) -> bool:
    texts = checkpoint.run, checkpoint.recipe, checkpoint.name, str(checkpoint.id)
    return any(text == pattern or fnmatchcase(text, pattern) for text in texts)


class Ledger:
    """Checkpoints with their labels and their stored results. It needs torch only to score.

    Args:
        on_progress: Called with each `Progress` of a long job.
    """

    def __init__(self, on_progress: Callable[[Progress], None] | None = None) -> None:
        self.on_progress = on_progress

    def checkpoints(self, matching: PathLike | int = "*") -> list[Checkpoint]:
        """The listed checkpoints, by cohort, recipe, run and age.

        Args:
            matching: A run, a recipe, a name or a number; a pattern for them with `*`; or a folder that holds some.
        """
        pattern = str(matching)
        stored = checkpoints.stored()
        found = [checkpoint for checkpoint in stored if _matches(checkpoint, pattern)]
        if pattern and not found:
            folder = absolute(pattern)
            local = (checkpoint for checkpoint in stored if checkpoint.here)
            found = [checkpoint for checkpoint in local if Path(checkpoint.name).is_relative_to(folder)]
        if not found and matching != "*":
            raise InspectorError(f"No checkpoint has the run, recipe, name or number “{matching}”.")
        return found

    def add(self, place: PathLike, cohort: str | None = None) -> list[Checkpoint]:
        """List checkpoints, with labels read from their names. Returns those that are new.

        Args:
            place: A folder, which is searched at any depth, or "someone/model@REVISION", with `*` for many.
            cohort: Of new runs. By default their recipe's, or "main".
        """
        return discovery.add(discovery.find(os.fspath(place)), cohort)

    def label(
        self,
        chosen: Chosen,
        *,
        run: str | EllipsisType = ...,
        recipe: str | EllipsisType = ...,
        seed: int | EllipsisType | None = ...,
        cohort: str | EllipsisType = ...,
        exposure: int | str | EllipsisType | None = ...,
        words_per_step: float | None = None,
    ) -> None:
        """Correct labels. One that is left out stays as it is.

        Args:
            chosen: Checkpoints, or what `checkpoints` takes.
            run: Move them to this run.
            recipe: Of their whole runs.
            seed: Of their whole runs. None is unknown.
            cohort: Of their whole runs.
            exposure: The words seen in training, as a number or such as "80M". None is unknown.
            words_per_step: Work their exposures out from the steps in their names.
        """
        ids = self._ids(chosen)
        if isinstance(exposure, str):
            exposure = checkpoints.parse_words(exposure)
        if words_per_step is not None:
            discovery.count_steps(ids, words_per_step)
        labels = {"run": run, "recipe": recipe, "seed": seed, "cohort": cohort, "exposure": exposure}
        checkpoints.relabel(ids, **{name: value for name, value in labels.items() if value is not ...})

    def remove(self, chosen: Chosen) -> None:
        """Take checkpoints off the list. Their files and their results stay.

        Args:
            chosen: Checkpoints, or what `checkpoints` takes.
        """
        checkpoints.remove(self._ids(chosen))

    def score(
        self,
        tasks: str | Iterable[str] = SIX_AXES,
        data: PathLike | None = None,
        *,
        chosen: Chosen = "*",
        device: str | None = None,
        language: str | None = None,
        shots: int = TaskSpec.shots,
        limit: int | None = None,
        sample: int | None = None,
        seed: int = TaskSpec.seed,
        split: str = TaskSpec.split,
        stride: int | None = None,
    ) -> list[str]:
        """Score checkpoints in turn, reusing what is stored. What fails is skipped, and returned in words.

        Args:
            tasks: Each a task's name, or "NAME=PATH" for one with data of its own.
            data: The file or folder of the other tasks, such as BabyLM's evaluation data. By default as for `bench`.
            chosen: Checkpoints, or what `checkpoints` takes.
            device: Such as "cpu" or "cuda". By default the best there is.
            language, shots, limit, sample, seed, split, stride: For every task, as for `Inspector.bench`.
        """
        specs = _specs(
            tasks,
            data,
            language=language,
            shots=shots,
            limit=limit,
            sample=sample,
            seed=seed,
            split=split,
            stride=stride,
        )
        models = tuple(QueuedModel(checkpoint.name) for checkpoint in self._chosen(chosen) if checkpoint.here)
        if not models:
            raise InspectorError("No checkpoint on this computer is listed. Add a folder of them first.")
        problems = []

        def watch(progress: Progress) -> None:
            if progress.warning:
                problems.append(progress.warning)
            if self.on_progress:
                self.on_progress(progress)

        finish(Engine().run(BenchQueueRequest(models=models, specs=tuple(specs), device=device)), watch)
        return list(dict.fromkeys(problems))

    def register(self) -> LedgerIndex:
        """All stored results joined to the checkpoints, from which several `standings` can be taken at one reading."""
        store = Store()
        summaries = store.summaries()
        for problem in store.damaged.values():
            log.warning(problem)
        return LedgerIndex(summaries, checkpoints.stored())

    def standings(self, measure: str | None = None, cohort: str | None = None, data: Collection[str] = ()) -> Standings:
        """One cohort by one measure, with its `points`, `curves` and `means(seeds)`.

        Args:
            measure: "five-axis", "six-axis", "bank" or a task. By default the first of them that has results.
            cohort: By default the first, which is "main" if there is one.
            data: The ids of editions of the data to compare on, in place of the commonest.
        """
        return self.register().standings(measure, cohort, data)

    def export(self, path: PathLike, *, replace: bool = False) -> str:
        """Write all results and labels to one file. Returns what it holds, in words.

        Args:
            path: A .lmledger file.
            replace: Write over a file of that name.
        """
        check_destination(user_path(path), replace)
        return finish(archive.export_ledger(user_path(path)), self.on_progress)

    def merge(self, path: PathLike) -> str:
        """Take in an exported ledger, without duplicates. Returns what was added, in words.

        Args:
            path: A .lmledger file.
        """
        return finish(archive.import_ledger(user_path(path)), self.on_progress)

    def freeze_bank(
        self,
        path: PathLike,
        tasks: str | Iterable[str],
        data: PathLike | None = None,
        *,
        language: str | None = None,
        limit: int | None = None,
        sample: int | None = None,
        seed: int = TaskSpec.seed,
    ) -> Bank:
        """Freeze tasks' questions into one hashed file.

        Args:
            path: The new .lmbank file.
            tasks, data: As for `score`. Each task must have questions.
            language, limit, sample, seed: For every task, as for `Inspector.bench`.
        """
        check_writable(user_path(path))
        specs = _specs(tasks, data, language=language, limit=limit, sample=sample, seed=seed)
        bank = finish(freeze(Path(path).stem, specs), self.on_progress)
        bank.save(user_path(path))
        return bank

    def export_candidates(self, bank: PathLike, path: PathLike) -> None:
        """Write a bank's questions out, for a review of whether each answer is clear.

        Args:
            bank: A .lmbank file.
            path: The new .csv file.
        """
        export_candidates(open_bank(user_path(bank)), user_path(path))

    def apply_verdicts(
        self, bank: PathLike, reviews: PathLike | Sequence[PathLike], path: PathLike, blank: str | None = None
    ) -> Bank:
        """Freeze the questions that a review keeps into a new bank.

        Args:
            bank: The .lmbank file that was reviewed.
            reviews: One or more tables with the columns id and verdict.
            path: The new .lmbank file.
            blank: "keep" or "drop": the verdict of questions that have none. By default they are an error.
        """
        files = [reviews] if isinstance(reviews, str | os.PathLike) else reviews
        kept = apply_verdicts(open_bank(user_path(bank)), list(map(user_path, files)), Path(path).stem, blank)
        kept.save(user_path(path))
        return kept

    def _chosen(self, chosen: Chosen) -> Iterable[Checkpoint]:
        return self.checkpoints(chosen) if isinstance(chosen, str | os.PathLike | int) else chosen

    def _ids(self, chosen: Chosen) -> set[int]:
        return {checkpoint.id for checkpoint in self._chosen(chosen)}
