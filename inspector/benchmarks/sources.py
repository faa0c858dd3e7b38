"""Where a task's rows come from: the hub, a local copy in the hub's layout, or the authors' files."""

import glob
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from inspector.benchmarks import formats
from inspector.benchmarks.tasks import EVERY, Hub, Task
from inspector.errors import InspectorError, first_line
from inspector.storage import tables
from inspector.storage.paths import cache_folder
from inspector.storage.tables import Row

TEXT_SUFFIXES = (".txt", ".md", ".raw", ".text")
MAX_FILES = 100_000
_NOT_DATA = re.compile(r"(readme|licen[cs]e|copying|dataset_info|dataset_dict|state\.json)|[.~]", re.IGNORECASE)
_SCORED_SPLITS = ({"test"}, {"validation", "val", "valid"}, {"dev"})
_EXAMPLE_SPLITS = ("dev", "validation", "val", "train")


def files_in(path: Path, suffixes: Sequence[str]) -> list[Path]:
    """The file itself, or the data files under a folder."""
    if not path.is_dir():
        return [path]
    files = []
    for count, file in enumerate(path.rglob("*")):
        if count > MAX_FILES:
            raise InspectorError(f"{path} holds more than {MAX_FILES:,} files. Choose a folder inside it.")
        if file.suffix.lower() in suffixes and not any(map(_NOT_DATA.match, file.relative_to(path).parts)):
            files.append(file)
    if not files:
        raise InspectorError(f"{path} holds no {', '.join(suffixes)} files.")
    return sorted(file for file in files if file.is_file())


def name_of(paths: Sequence[Path]) -> str:
    return paths[0].name + f" and {len(paths) - 1} more" * (len(paths) > 1) if paths else ""


def has_card(path: Path) -> bool:
    """Whether this is a copy of a hub repository, whose card says which files make up each split."""
    card = path / "README.md"
    return card.is_file() and b"\nconfigs:" in card.read_bytes()


def hub_rows(hub: Hub, split: str, copy: Path | None = None) -> Iterator[Row]:
    import datasets

    datasets.disable_progress_bars()
    datasets.logging.set_verbosity_error()
    place = str(copy or hub.repository)
    cache = str(cache_folder() / "datasets") if copy else None  # the hub's sets stay in their usual cache
    parts: dict[str | None, Any]
    try:
        if hub.folders:
            root = f"{copy or f'hf://datasets/{hub.repository}'}/{hub.folders[split]}"
            parts = {
                subject: datasets.load_dataset(
                    "parquet", data_files=f"{root}/{subject}*", split="train", cache_dir=cache
                )
                for subject in formats.german_subjects()
            }
        else:
            configs = datasets.get_dataset_config_names(place) if hub.config == EVERY else [hub.config]
            parts = {config: datasets.load_dataset(place, config, split=split, cache_dir=cache) for config in configs}
    except Exception as error:  # datasets raises what its file systems and HTTP library do
        advice = "" if copy else " Check the connection, or choose a local copy of it."
        raise InspectorError(f"The data set {place} could not be loaded.{advice} ({first_line(error)})") from error
    for config, part in parts.items():
        origin = f"{config or place}/{split}"
        yield from (tables.as_row(record, f"{place}, {split} row {at}", origin) for at, record in enumerate(part, 1))


def _words(file: Path, root: Path) -> set[str]:
    return set(re.findall("[a-z]+", str(file.relative_to(root)).lower()))


def scored_files(task: Task, path: Path, suffixes: Sequence[str] = tables.SUFFIXES) -> list[Path]:
    """Of a public set's folder, only the right configuration and the split that is scored."""
    files = files_in(path, suffixes)
    if task.hub is None or not path.is_dir():
        return files
    wanted = [(task.hub.config or "").lower(), *list(task.hub.folders.values())[:1]]
    for folder in wanted:
        files = [file for file in files if folder in map(str.lower, file.relative_to(path).parts)] or files
    # HellaSwag's test split has no labels.
    for split in _SCORED_SPLITS[task.hub.split.startswith("val") :]:
        if chosen := [file for file in files if split & _words(file, path)]:
            return chosen
    return files


def example_file(file: Path) -> Path | None:
    """The file of another split beside `file`, such as dev/anatomy_dev.csv for test/anatomy_test.csv."""
    split = re.compile(r"(?<![a-z])(test|validation|val|data)(?![a-z])", re.IGNORECASE)
    stem = re.sub(r"-\d{5}-of-.*", "-*", glob.escape(file.name))  # the hub's shards end in numbers and hashes
    for other in _EXAMPLE_SPLITS:
        for word in other, other.capitalize():
            for folder in file.parent, file.parent.parent / split.sub(word, file.parent.name):
                if found := [each for each in sorted(folder.glob(split.sub(word, stem))) if not each.samefile(file)]:
                    return found[0]
    return None


def scored_rows(task: Task, paths: Sequence[Path]) -> Iterator[Row]:
    if task.hub and not paths:
        yield from hub_rows(task.hub, task.hub.split)
    for path in paths:
        if task.hub and has_card(path):
            yield from hub_rows(task.hub, task.hub.split, path)
        else:
            for file in scored_files(task, path):
                yield from tables.read_rows(file, task.header)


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
                yield from tables.read_rows(file, task.header)
