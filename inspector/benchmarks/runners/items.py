"""The benchmark job: score items in a seeded random order, keep each as it comes, and report the estimate so far."""

import math
import time
from collections.abc import Iterator
from itertools import islice

import numpy as np

from inspector.benchmarks.items import PER_TOKEN, Dataset, Item, random_order
from inspector.benchmarks.results import Result, Scored, result_of
from inspector.benchmarks.runners.documents import Window, cut_documents
from inspector.benchmarks.runners.tokenize import Prepared, prepare
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.store.provenance import describe_run
from inspector.benchmarks.store.store import Pieces, Store, fair_sample
from inspector.benchmarks.tasks.loading import narrowed
from inspector.editing.edited_model import EditedModel
from inspector.errors import InspectorError, require_range
from inspector.jobs import Job, Progress, labelled
from inspector.models.likelihood import Floats
from inspector.models.runtime import hardware
from inspector.models.scorer import Scorer

PROTOCOL = 1  # raise it when the same items would be scored differently
REPORT_SECONDS = 0.5
CHARACTERS_PER_TOKEN = 4
MAX_BATCH_TOKENS = 16_384


def _batches(dataset: Dataset, order: list[int], done: int, tokens: int) -> Iterator[list[int]]:
    """Cut the items still to do into batches of about `tokens`.

    Items whose examples differ, as between MMLU's subjects, are regrouped within ever longer rounds, so that they
    share their examples. The estimate then moves only when a round is complete.
    """
    items = dataset.items
    regroup = len(dataset.examples) > 1
    while order:
        size = max(done // 2, 16) if regroup else len(order)
        this_round = order[:size]
        order = order[size:]
        done += size
        if regroup:
            this_round.sort(key=lambda position: items[position].group)
        batch = []
        characters = 0
        for position in this_round:
            batch.append(position)
            characters += items[position].characters
            if characters >= CHARACTERS_PER_TOKEN * tokens:
                yield batch
                batch = []
                characters = 0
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


def benchmark(edited: EditedModel, spec: TaskSpec, dataset: Dataset, reuse: bool = False) -> Job[Result]:
    """An interrupted run goes on; a finished one is redone unless `reuse`."""
    model = edited.model
    protocol = {"version": PROTOCOL}
    windows: dict[str, Window] = {}
    if dataset.about.kind.has_windows:
        stride = spec.stride or model.info.context // 2
        require_range("The stride", stride, 1, model.info.context)
        protocol["stride"] = stride
        cutting = cut_documents(dataset, model.tokenizer, stride, spec.limit)
        dataset, windows = yield from labelled(cutting, "Cutting the text into windows")
    dataset = narrowed(dataset, spec)

    store = Store()
    run = describe_run(edited, spec, dataset.about, dataset.digest, protocol)
    run, scores = store.begin(run, dataset, redo=not reuse)
    resumed = len(scores)
    order = random_order(dataset.items, spec.seed)
    to_do = [position for position in order if position not in scores]

    scorer = Scorer(model)
    message = f"{run.contestant.label}: {run.title}, {dataset.about.edition}"
    batch_tokens = min(hardware.chunk_tokens(model.device, model.info.width), MAX_BATCH_TOKENS)
    report_due = 0.0
    for batch in _batches(dataset, to_do, resumed, batch_tokens):
        items = [dataset.items[position] for position in batch]
        prepared = [
            windows[item.key].prepared() if windows else prepare(dataset, item, model.tokenizer) for item in items
        ]
        steps = scorer.score([request for item in prepared for choice in item.choices for request in choice])
        job = labelled(edited.run(steps), message, len(scores) / len(order), len(batch) / len(order))
        values = iter((yield from job))
        scored = [
            _scored(position, item, tokens, values)
            for position, item, tokens in zip(batch, items, prepared, strict=True)
        ]
        store.add(run, scored)
        scores |= {score.position: score for score, _ in scored}

        now = time.monotonic()
        if now > report_due and len(scores) < len(order) and (sample := fair_sample(scores, order)):
            so_far = result_of(run, dataset, sample, resumed)
            _ = so_far.metrics, so_far.chance, so_far.cut  # worked out here, not in the window's thread
            report_cost = time.monotonic() - now
            report_due = now + max(REPORT_SECONDS, 20 * report_cost)  # a large task is reported less often
            yield Progress(message, len(scores) / len(order), so_far)
    result = result_of(run, dataset, fair_sample(scores, order), resumed)
    store.finish(result)
    return result
