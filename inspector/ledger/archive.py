"""The whole ledger in one file, and merging such a file into this one. See docs/formats.md."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from inspector.benchmarks.editors.results import AnyResult, EditingResult, RecordOutcome
from inspector.benchmarks.items import Dataset, item_from
from inspector.benchmarks.results import Result, Scored, result_of
from inspector.benchmarks.runs import Run, stored_run
from inspector.benchmarks.store.store import Pieces, Store, check_scores
from inspector.benchmarks.tasks.registry import TASKS
from inspector.errors import InspectorError
from inspector.formatting import counted
from inspector.jobs import Job, Progress
from inspector.ledger import checkpoints, merging
from inspector.ledger.checkpoints import Checkpoint
from inspector.ledger.path_labels import ELIDED
from inspector.ledger.redaction import Redaction
from inspector.storage.files import drafted, require_size
from inspector.storage.serialization import MISSHAPEN, plain, typed
from inspector.storage.versions import refuse_newer

FORMAT = "lm-inspector-ledger"
VERSION = 2
SUFFIX = ".lmledger"
MAX_MB = 50_000
MAX_PART_MB = 1000
HOLDS = (
    "It holds every text and question that was scored, your own too, with the facts of any edits and the names of "
    "files and runs, but no paths."
)


def _content(store: Store, result: AnyResult) -> dict[str, Any]:
    if isinstance(result, EditingResult):
        return {"outcomes": list(map(plain, result.scores))}
    positions = [score.position for score in result.scores]
    return {"scores": result.scores, "pieces": store.pieces(result.run, positions) if result.about.is_text else []}


def export_ledger(path: Path) -> Job[str]:
    """It replaces a file of that name, so the caller must know that this is wanted."""
    if path.suffix.lower() != SUFFIX:
        raise InspectorError(f"A ledger is exported as {SUFFIX}, not as “{path.name}”.")
    store = Store()
    if not (stored := store.runs()):
        raise InspectorError("There are no results to export yet.")
    listed = [checkpoint for checkpoint in checkpoints.stored() if checkpoint.identity]
    private = Redaction(listed)
    runs = []
    written_data = set()
    with drafted(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        for number, run in enumerate(stored):
            yield Progress("Exporting the ledger", number / len(stored))
            if (result := store.result(run)) is None:
                continue
            if isinstance(result, Result) and run.data_digest not in written_data:
                written_data.add(run.data_digest)
                data = [result.dataset.items, result.dataset.examples]
                archive.writestr(f"data/{run.data_digest}.json", json.dumps(data))
            archive.writestr(f"runs/{run.key}.json", json.dumps(_content(store, result)))
            runs.append({"run": plain(private.run(run)), "done": len(result.scores), "partial": result.partial})
        index = {
            "format": FORMAT,
            "version": VERSION,
            "runs": runs,
            "checkpoints": [plain(replace(checkpoint, name=private.model(checkpoint.name))) for checkpoint in listed],
            "adaptations": {private.model(name): private.model(base) for name, base in store.adaptations().items()},
        }
        archive.writestr("ledger.json", json.dumps(index, default=int))
    exported = f"Exported {counted(len(runs), 'result')} and {counted(len(listed), 'checkpoint')} to {path}."
    return " ".join([exported, HOLDS, *store.damaged.values()])


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, *MISSHAPEN) as error:
        raise InspectorError(f"{path.name} is not an exported ledger ({SUFFIX}), or it is damaged.") from error


def _part(archive: zipfile.ZipFile, name: str) -> Any:
    if archive.getinfo(name).file_size > MAX_PART_MB * 1e6:
        raise InspectorError(f"One result in this file is larger than the limit of {MAX_PART_MB:,} MB.")
    return json.loads(archive.read(name))


def _result(
    archive: zipfile.ZipFile, run: Run, part: str, datasets: dict[str, Dataset]
) -> tuple[AnyResult, list[Pieces]]:
    content = _part(archive, part)
    imported = replace(run, environment=run.environment | {"imported from": Path(str(archive.filename)).name})
    if run.about.kind.makes_edits:
        return EditingResult(imported, typed(content["outcomes"], tuple[RecordOutcome, ...])), []
    if run.data_digest not in datasets:
        items, examples = _part(archive, f"data/{run.data_digest}.json")
        datasets[run.data_digest] = Dataset(run.about, tuple(map(item_from, items)), examples)
    dataset = datasets[run.data_digest]
    scores = typed(content["scores"], tuple[Scored, ...])
    positions = [score.position for score in scores]
    check_scores(dataset, scores)
    if dataset.digest != run.data_digest or positions != sorted(set(positions)) or positions[0] < 0:
        raise ValueError(run.key)
    return result_of(imported, dataset, scores), typed(content["pieces"], list[Pieces])


def _import_results(archive: zipfile.ZipFile, entries: list[dict[str, Any]], store: Store) -> Job[int]:
    """Of two copies of one measurement, the one that is scored further stays. Returns how many were taken."""
    least_scored_first = sorted(store.summaries(), key=lambda summary: summary.done)
    here = {summary.run.measurement: summary for summary in least_scored_first}
    datasets: dict[str, Dataset] = {}
    parts = [name for name in archive.namelist() if name.startswith("runs/")]  # in the order of the index
    added = 0
    for number, (entry, part) in enumerate(zip(entries, parts, strict=True)):
        yield Progress("Importing the ledger", number / len(entries))
        run = stored_run(entry["run"])  # without the file's key, which could be another result's
        twin = here.get(run.measurement)
        if twin is None or (entry["done"], not entry["partial"]) > (twin.done, not twin.partial):
            here[run.measurement] = store.put(*_result(archive, run, part, datasets))
            added += 1
            if twin and twin.run.key != run.key:
                store.delete(twin.run)
    return added


def _from_elsewhere(checkpoint: Checkpoint) -> Checkpoint:
    """A path from another computer may lead to other weights here. A hub id leads to the same."""
    is_path = checkpoint.name.startswith(("/", "\\", ELIDED)) or ":" in checkpoint.name
    return replace(checkpoint, here=False) if is_path else checkpoint


def import_ledger(path: Path) -> Job[str]:
    """Each result comes in whole or not at all, and importing again adds only what is missing."""
    require_size(path, MAX_MB)
    store = Store()
    with _reading(path), zipfile.ZipFile(path) as archive:
        index = _part(archive, "ledger.json")
        if index["format"] != FORMAT:
            raise ValueError(index["format"])
        refuse_newer(path, index["version"], VERSION)
        if any(entry["run"]["about"]["task"] not in TASKS for entry in index["runs"]):
            refuse_newer(path, VERSION + 1, VERSION)  # only a later release has other tasks
        others = typed(index["checkpoints"], list[Checkpoint])
        added = yield from _import_results(archive, index["runs"], store)
        merged = merging.merge(map(_from_elsewhere, others))
        bases = store.adaptations()
        for model, base in typed(index["adaptations"], dict[str, str]).items():
            if model not in bases:
                store.mark_adapted(model, base)
    message = (
        f"Imported {counted(added, 'result')} and {counted(merged.added, 'checkpoint')} from {path.name}; "
        f"{len(index['runs']) - added:,} of its results were here already."
    )
    if merged.differing:
        message += f" Labels that differ were kept as they are here, for {counted(merged.differing, 'checkpoint')}."
    if merged.joined:
        message += f" Its runs now count as further seeds of: {'; '.join(merged.joined)}. Check that they are."
    return message
