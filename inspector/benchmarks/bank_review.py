"""Making a bank, and the round trip of its clarity review through a spreadsheet."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from inspector.benchmarks.items import CONTEXTS, Dataset, Item
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.tasks.bank import Bank, frozen
from inspector.benchmarks.tasks.loading import load_dataset, narrowed
from inspector.benchmarks.tasks.registry import task_named
from inspector.errors import InspectorError
from inspector.jobs import Job, Progress, in_background
from inspector.storage import tables
from inspector.storage.files import write_csv

HEADER = tables.Header(lambda names: "id" in names and "verdict" in names, "the columns id and verdict")
EXPORTED = (
    "Wrote {}. Write keep or drop in its verdict column. Do not publish it: it holds the questions in plain text."
)
VERDICTS = {
    **dict.fromkeys("keep k yes y true 1 clear ja wahr behalten".split(), True),
    **dict.fromkeys("drop d no n false 0 unclear nein falsch verwerfen".split(), False),
}


class NoVerdictError(InspectorError):
    """Some questions were left blank, and only the reviewer knows what that means."""


def freeze(name: str, selections: Sequence[TaskSpec]) -> Job[Bank]:
    datasets: list[Dataset] = []
    for selection in selections:
        task = task_named(selection.task)
        if not task.kind.has_questions:
            raise InspectorError(f"{task.family} has no questions, so it cannot go into a bank.")
        reading = partial(Progress, f"Reading {task.family}", len(datasets) / len(selections))
        dataset = yield from in_background(partial(load_dataset, selection), reading)
        datasets.append(narrowed(dataset, selection))
    return (yield from in_background(partial(frozen, name, datasets), lambda: Progress("Freezing the bank")))


def _candidate(item: Item) -> dict[str, str]:
    question = f"… {item.context}" if item.rule == CONTEXTS else item.preamble + item.context
    return {
        "id": item.key,
        "verdict": "",
        "source": item.group,
        "question": question or "Which is acceptable?",
        "right answer": item.choices[item.answer],
        "wrong answers": "\n".join(choice for at, choice in enumerate(item.choices) if at != item.answer),
    }


def export_candidates(bank: Bank, path: Path) -> None:
    """No model's answers are shown, so that they cannot sway the review."""
    if path.suffix.lower() != ".csv":
        raise InspectorError(f"The candidates are written as .csv, not as “{path.name}”.")
    if path.exists():
        raise InspectorError(f"{path.name} exists and may hold verdicts, so it is left alone. Choose another name.")
    write_csv(path, [_candidate(item) for item in bank.items])


def _read_verdicts(bank: Bank, paths: Sequence[Path]) -> dict[str, bool]:
    known = {item.key for item in bank.items}
    verdicts: dict[str, bool] = {}
    for row in (row for path in paths for row in tables.read_rows(path, HEADER)):
        key, word = (row.typed(row.fields.get(name)).casefold() for name in ("id", "verdict"))
        if not word:
            continue
        if key not in known:
            raise row.error(f"the bank {bank.name} has no question “{key}”. Is this the review of another bank?")
        if word not in VERDICTS:
            raise row.error(f"the verdict “{word}” is neither keep nor drop.")
        if verdicts.setdefault(key, VERDICTS[word]) != VERDICTS[word]:
            raise row.error(f"the question {key} is both kept and dropped.")
    return verdicts


def apply_verdicts(bank: Bank, paths: Sequence[Path], name: str, blank: str | None = None) -> Bank:
    """The bank of the questions that were kept. `blank` is the verdict of those that have none."""
    if blank not in (None, "keep", "drop"):
        raise InspectorError(f"Blank verdicts can be “keep” or “drop”, not “{blank}”.")
    verdicts = _read_verdicts(bank, paths)
    if not verdicts:
        raise InspectorError("The review has no verdicts. Write keep or drop in its verdict column.")
    if (missing := len(bank.items) - len(verdicts)) and blank is None:
        raise NoVerdictError(f"{missing:,} of the {len(bank.items):,} questions have no verdict.")
    kept = tuple(item for item in bank.items if verdicts.get(item.key, blank == "keep"))
    step = f"Review of {bank.hash[:8]}: kept {len(kept):,} of {len(bank.items):,}"
    if missing:
        step += f"; {missing:,} without a verdict were {'kept' if blank == 'keep' else 'dropped'}"
    return replace(bank, name=name, items=kept, history=(*bank.history, step), reviewed=True)
