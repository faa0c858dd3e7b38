"""The benchmark job: score items in a seeded random order, keep each as it comes, and report the estimate so far."""

import math
import time
from collections.abc import Iterator
from itertools import islice

import numpy as np

from inspector.benchmarks.documents import Window, cut_documents
from inspector.benchmarks.items import PER_TOKEN, Dataset, Item, random_order
from inspector.benchmarks.results import Result, Scored
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.store.provenance import describe_run
from inspector.benchmarks.store.store import Pieces, Store, fair_sample
from inspector.benchmarks.tasks.loading import narrowed
from inspector.benchmarks.tokenize import Prepared, prepare
from inspector.editing.edited_model import EditedModel
from inspector.errors import InspectorError, require_range
from inspector.jobs import Job, Progress, labelled
from inspector.models.likelihood import Floats
from inspector.models.runtime import hardware
from inspector.models.scorer import Scorer

PROTOCOL = 1  # raise it when the same items would be scored differently
REPORT_SECONDS = 0.5
CHARACTERS_PER_TOKEN = 4


def _batches(dataset: Dataset, order: list[int], done: int, tokens: int) -> Iterator[list[int]]:
    """Cut the items still to do into batches of about `tokens`.

    Items whose examples differ, as between MMLU's subjects, are regrouped within ever longer rounds, so that they
    share their examples. The estimate then moves only when a round is complete.
    """
    items, regroup = dataset.items, len(dataset.examples) > 1
    while order:
        size = max(done // 2, 16) if regroup else len(order)
        round_, order, done = order[:size], order[size:], done + size
        batch, characters = [], 0
        for position in sorted(round_, key=lambda at: items[at].group) if regroup else round_:
            batch.append(position)
            characters += len(items[position].context) + sum(map(len, items[position].choices))
            if characters >= CHARACTERS_PER_TOKEN * tokens:
                yield batch
                batch, characters = [], 0
        if batch:
            yield batch


def _scored(position: int, item: Item, prepared: Prepared, values: Iterator[Floats]) -> tuple[Scored, Pieces]:
    choices = [np.concatenate(list(islice(values, len(requests)))) for requests in prepared.choices]
    totals = tuple(float(choice.sum()) for choice in choices)
    if not all(map(math.isfinite, totals)):
        raise InspectorError(f"The model's output is not finite on “{item.title[:60]}”.")
    pieces: Pieces = []
    shown = 0
    for (_, end), value in zip(prepared.offsets, choices[0].round(3).tolist(), strict=False):
        if end <= shown and pieces:  # tokens that share a character are shown as one
            pieces[-1] = pieces[-1][0], pieces[-1][1] + value
        else:
            pieces.append((item.choices[0][shown:end], value))
            shown = end
    lengths = tuple(map(len, choices)) if item.rule == PER_TOKEN else ()
    return Scored(position, totals, len(choices[item.answer]), prepared.shots, prepared.cut, lengths), pieces


def benchmark(edited: EditedModel, selection: TaskSpec, dataset: Dataset, reuse: bool = False) -> Job[Result]:
    """An interrupted run goes on; a finished one is redone unless `reuse`."""
    model = edited.model
    store = Store()
    stride = selection.stride or model.info.context // 2
    windows: dict[str, Window] = {}
    if dataset.about.kind == "documents":
        require_range("The stride", stride, 1, model.info.context)
        cutting = cut_documents(dataset, model.tokenizer, stride, selection.limit)
        dataset, windows = yield from labelled(cutting, "Cutting the text into windows")
    dataset = narrowed(dataset, selection)
    protocol = {"version": PROTOCOL} | ({"stride": stride} if dataset.about.kind == "documents" else {})
    run = describe_run(edited, selection, dataset.about, dataset.digest, protocol)
    order = random_order(dataset.items, selection.seed)
    run, scores = store.begin(run, dataset, redo=not reuse)
    resumed, scorer, due = len(scores), Scorer(model), 0.0
    message = f"{run.contestant.label}: {run.title}, {dataset.about.edition}"
    to_do = [position for position in order if position not in scores]
    for batch in _batches(dataset, to_do, resumed, min(hardware.chunk_tokens(model.device, model.info.width), 16_384)):
        items = [dataset.items[position] for position in batch]
        prepared = [
            windows[item.key].prepared() if windows else prepare(dataset, item, model.tokenizer) for item in items
        ]
        steps = scorer.score([request for each in prepared for choice in each.choices for request in choice])
        job = labelled(edited.run(steps), message, len(scores) / len(order), len(batch) / len(order))
        values = iter((yield from job))
        scored = [_scored(*each, values) for each in zip(batch, items, prepared, strict=True)]
        store.add(run, scored)
        scores |= {score.position: score for score, _ in scored}
        if (now := time.monotonic()) > due and len(scores) < len(order) and (sample := fair_sample(scores, order)):
            so_far = Result(run, dataset, sample, resumed)
            _ = so_far.metrics, so_far.chance, so_far.cut  # worked out here, not in the window's thread
            due = now + max(REPORT_SECONDS, 20 * (time.monotonic() - now))  # a large task is reported less often
            yield Progress(message, len(scores) / len(order), so_far)
    store.finish(result := Result(run, dataset, fair_sample(scores, order), resumed))
    return result
