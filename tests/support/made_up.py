"""Stored results with chosen scores, for testing the ledger's rules without a model."""

from inspector.benchmarks.items import Dataset, DatasetInfo, Item, content_digest
from inspector.benchmarks.results import Scored, result_of
from inspector.benchmarks.runs import Run, ScoredModel
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.store.store import Store
from inspector.benchmarks.tasks.registry import FIVE_AXES, TASKS
from inspector.ledger import checkpoints
from inspector.ledger.checkpoints import Checkpoint


def result(
    weights,
    task,
    right,
    *,
    data="a",
    source="",
    fast=False,
    done=None,
    subtasks=None,
    edits=(),
    precision="fp32",
    **protocol,
):
    """`right` of every 10 items are right."""
    listed = TASKS[task]
    groups = subtasks or listed.subtasks or 1
    items = tuple(Item(f"{group}/{at}", "", (data, "b"), 0, f"g{group}") for group in range(groups) for at in range(10))
    content = content_digest(items, {})
    about = DatasetInfo(
        task, listed.family, listed.kind, "en", source, listed.family, content[:16], False, 0, 0, 0, fast=fast
    )
    protocol = {"version": 1, "context": 64, "start_id": 0, "adds_start": False} | protocol
    run = Run(
        ScoredModel(f"/models/{weights}", weights, precision, edits, edits),
        TaskSpec(task),
        about,
        content,
        protocol,
        {},
        "2027",
    )
    scores = tuple(Scored(at, (-1.0, -2.0 if at % 10 < right else -0.5), 1, 0, False) for at in range(len(items)))
    return result_of(run, Dataset(about, items), scores[:done])


def checkpoint(weights, run, seed, exposure, recipe="base", cohort="main"):
    with checkpoints.changing() as rows:
        rows.append(Checkpoint(0, f"/models/{weights}", run, recipe, seed, cohort, exposure, weights))


def scored(weights, run, seed, exposure, right, recipe="base", cohort="main", **options):
    """A checkpoint with the five axes; `right` is one number, or one for each."""
    checkpoint(weights, run, seed, exposure, recipe, cohort)
    for task, count in zip(FIVE_AXES, right if isinstance(right, tuple) else [right] * 5, strict=False):
        Store().put(result(weights, task, count, **options))
