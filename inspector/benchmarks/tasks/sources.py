"""Where a task's rows come from: the hub, a local copy in the hub's layout, or the authors' files."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from inspector.benchmarks.tasks import harness
from inspector.benchmarks.tasks.babylm import PIQA_LANGUAGES
from inspector.benchmarks.tasks.registry import TASKS, Hub, Task
from inspector.errors import InspectorError, first_line
from inspector.storage import tables
from inspector.storage.folders import _names, files_in, left_out
from inspector.storage.paths import cache_folder
from inspector.storage.tables import Row, some_of
from inspector.storage.text import read_text

TEXT_SUFFIXES = (".txt", ".md", ".raw", ".text")
_SCORED_SPLITS = ({"test"}, {"validation", "val", "valid"}, {"dev"})
_EXAMPLE_SPLITS = ("dev", "validation", "val", "train")


def has_card(path: Path) -> bool:
    """Whether this is a copy of a hub repository, whose card says which files make up each split."""
    card = path / "README.md"
    return card.is_file() and b"\nconfigs:" in card.read_bytes()


def _unloadable(place: str, error: Exception, local: bool = False) -> InspectorError:
    advice = "" if local else " Check the connection, or choose a local copy of it."
    if "gated" in str(error).lower():
        advice = f" It is gated: accept its terms at huggingface.co/datasets/{place}, and sign in with “hf auth login”."
    return InspectorError(f"The data set {place} could not be loaded.{advice} ({first_line(error)})")


def _snapshot(repository: str, folder: str) -> Path:
    """One folder of a repository. Without a connection, the hub's client gives its cached copy."""
    import huggingface_hub

    try:
        root = huggingface_hub.snapshot_download(repository, repo_type="dataset", allow_patterns=f"{folder}/*")
        next(Path(root, folder).iterdir())
    except Exception as error:  # the client raises what its HTTP library does
        raise _unloadable(repository, error) from error
    return Path(root, folder)


def _subject_rows(hub: Hub, split: str, copy: Path | None) -> Iterator[Row]:
    """The rows of a set that has Parquet files for each of MMLU's subjects."""
    folder = copy / hub.folders[split] if copy else _snapshot(hub.repository, hub.folders[split])
    place = copy or hub.repository
    for subject in harness.german_subjects():
        files = sorted(folder.glob(f"{subject}*.parquet"))
        if not files:
            raise InspectorError(f"The data set {place} has no {split} file for {subject}.")
        for file in files:
            yield from (replace(row, origin=f"{place}/{subject}/{split}") for row in tables.read_parquet(file))


def hub_rows(hub: Hub, split: str, copy: Path | None = None) -> Iterator[Row]:
    if hub.folders:
        yield from _subject_rows(hub, split, copy)
        return
    import datasets

    datasets.disable_progress_bars()
    datasets.logging.set_verbosity_error()
    place = str(copy or hub.repository)
    cache = str(cache_folder() / "datasets") if copy else None  # the hub's sets stay in their usual cache
    try:
        records = datasets.load_dataset(place, hub.config, split=split, cache_dir=cache)
    except Exception as error:  # datasets raises what its file systems and HTTP library do
        raise _unloadable(place, error, local=copy is not None) from error
    origin = f"{place}/{hub.config or 'default'}/{split}"
    yield from (tables.as_row(record, f"{place}, {split} row {at}", origin) for at, record in enumerate(records, 1))


def _words(file: Path, root: Path) -> set[str]:
    return set(re.findall("[a-z]+", str(file.relative_to(root)).lower()))


def _holds(task: Task, file: Path, root: Path) -> bool:
    parts = root.name, *file.relative_to(root).parts
    return bool(task.place) and any(re.fullmatch(task.place, part.lower()) for part in parts)


def own_files(task: Task, path: Path, files: list[Path]) -> list[Path]:
    """A task's files in a folder of several tasks; those of the full evaluation if the fast one is there too."""
    own = [file for file in files if _holds(task, file, path)]
    others = (other for other in TASKS.values() if other.family != task.family)
    if not own and any(_holds(other, file, path) for other in others for file in files):
        return []
    # A folder named "blimp" may hold both BLiMP and its supplement.
    inner = [
        file for file in own if any(re.fullmatch(task.place, part.lower()) for part in file.relative_to(path).parts)
    ]
    own = inner or own
    own = [file for file in own if "fast" not in _words(file, path)] or own
    trees = sorted({folder for file in own for folder in file.relative_to(path).parents if folder.name == "full_eval"})
    if len(trees) > 1:
        raise InspectorError(f"{path} holds several evaluations, such as {trees[0]} and {trees[1]}. Choose one.")
    return own or files


def tasks_in(path: Path) -> list[str]:
    files = files_in(path, tables.SUFFIXES)
    english = (task for task in TASKS.values() if task.language == "en")
    if not (found := [task.name for task in english if any(_holds(task, file, path) for file in files)]):
        raise InspectorError(
            f"{path} is not a BabyLM evaluation folder: it has no folder such as blimp_filtered or comps."
        )
    return found


def _without_namesakes(task: Task, path: Path, files: list[Path]) -> list[Path]:
    """ARC-Easy's rows look just like ARC-Challenge's, so only the names of a file and its folder tell them apart."""
    if not task.namesake:
        return files
    own = [file for file in files if not re.search(task.namesake, f"{file.parent.name}/{file.name}".lower())]
    if not own:
        found = some_of(f"{file.parent.name}/{file.name}" for file in files)
        advice = "Score it as your own data instead."
        raise InspectorError(f"{path} holds another set than {task.family}: {found}. {advice}")
    return own


def scored_files(task: Task, path: Path, suffixes: Sequence[str] = tables.SUFFIXES) -> list[Path]:
    """Of a public set's folder, only the right configuration and the split that is scored."""
    path = path / "evaluation_data" if task.place and (path / "evaluation_data").is_dir() else path
    files = _without_namesakes(task, path, files_in(path, suffixes))
    if task.hub is None or not path.is_dir():
        return files
    if task.place and not (files := own_files(task, path, files)):
        raise InspectorError(f"{path} holds other tasks, but not {task.family}.")
    if (config := task.hub.config or "") in PIQA_LANGUAGES.values():
        spoken = [file for file in files if re.search("[a-z]{3}_[a-z]{4}$", file.stem.lower())]
        files = [file for file in files if file not in spoken or config in file.stem.lower()]
        if not files:
            raise InspectorError(f"{path} has no {config} file of {task.family}.")
    wanted = [(task.hub.config or "").lower(), *list(task.hub.folders.values())[:1]]
    for folder in wanted:
        files = [file for file in files if folder in map(str.lower, file.relative_to(path).parts)] or files
    # HellaSwag's test split has no labels.
    splits = _SCORED_SPLITS[1:] if task.hub.split.startswith("val") else _SCORED_SPLITS
    for split in splits:
        if chosen := [file for file in files if split & _words(file, path)]:
            return [file for file in chosen if not {"mm", "mismatched"} & _words(file, path)] or chosen  # MNLI's
    if task.hub.split == "train":
        return files
    # Training data is scored only where its file is chosen.
    others = [file for file in files if "train" not in _words(file, path) and path.name.lower() != "train"]
    if not others:
        raise InspectorError(
            f"{path} has only the training split of {task.family}: {_names(files, path)}. "
            "To score that, choose its file."
        )
    return others


def _file_rows(task: Task, file: Path) -> Iterator[Row]:
    """PIQA's authors keep the labels of dev.jsonl in dev-labels.lst, one a line."""
    rows = tables.read_rows(file, task.header)
    labels_file = file.with_name(f"{file.stem}-labels.lst")
    if not labels_file.is_file():
        return rows
    unlabelled = list(rows)
    labels = read_text(labels_file, tables.MAX_MB).split()
    if len(labels) != len(unlabelled):
        raise InspectorError(
            f"{file.name} has {len(unlabelled):,} rows, and {labels_file.name} {len(labels):,} labels."
        )
    return (replace(row, fields={"label": label} | row.fields) for row, label in zip(unlabelled, labels, strict=True))


def files_read(task: Task, paths: Sequence[Path], rows: Sequence[Row]) -> list[str]:
    """Notes on a folder: what was left out of a user's own, and what was chosen from a public set's."""
    if task.hub is None:
        return left_out(paths, tables.SUFFIXES)
    origins = [Path(origin) for origin in dict.fromkeys(row.origin for row in rows)]
    notes = []
    for folder in filter(Path.is_dir, paths):
        if chosen := [origin.relative_to(folder).as_posix() for origin in origins if origin.is_relative_to(folder)]:
            notes.append(f"Scored from {folder.name}: {some_of(chosen, 3)}.")
    return notes


def example_file(file: Path) -> Path | None:
    """The file of another split beside `file`, such as dev/anatomy_dev.csv for test/anatomy_test.csv."""
    split = re.compile(r"(?<![a-z])(test|validation|valid|val|data)(?![a-z])", re.IGNORECASE)
    stem = re.sub(r"-\d{5}-of-.*", "-*", glob.escape(file.name))  # the hub's shards end in numbers and hashes
    for other in _EXAMPLE_SPLITS:
        for word in other, other.capitalize():
            for folder in file.parent, file.parent.parent / split.sub(word, file.parent.name):
                if found := [path for path in sorted(folder.glob(split.sub(word, stem))) if not path.samefile(file)]:
                    return found[0]
    return None


def scored_rows(task: Task, paths: Sequence[Path]) -> Iterator[Row]:
    if task.hub and not paths:
        if task.hub.files:
            paths = [_snapshot(task.hub.repository, task.hub.files)]
        else:
            for repository in filter(None, (task.hub.repository, task.hub.second)):
                yield from hub_rows(replace(task.hub, repository=repository), task.hub.split)
    for path in paths:
        if task.hub and not task.hub.files and has_card(path) and not (path / "evaluation_data").is_dir():
            yield from hub_rows(task.hub, task.hub.split, path)
        else:
            for file in scored_files(task, path):
                yield from _file_rows(task, file)


def example_rows(task: Task, paths: Sequence[Path]) -> Iterator[Row]:
    """Rows for few-shot examples, if the data has a split for them."""
    if task.hub is None or not task.hub.example_split:
        return
    if not paths:
        yield from hub_rows(task.hub, task.hub.example_split)
    for path in paths:
        if has_card(path):
            yield from hub_rows(task.hub, task.hub.example_split, path)
        else:
            for file in dict.fromkeys(filter(None, map(example_file, scored_files(task, path)))):
                yield from _file_rows(task, file)
