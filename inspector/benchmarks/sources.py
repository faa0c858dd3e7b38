"""Where a task's rows come from: the hub, a local copy in the hub's layout, or the authors' files."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from inspector.benchmarks import formats
from inspector.benchmarks.babylm import PIQA_LANGUAGES
from inspector.benchmarks.tasks import EVERY, FOR_BANKS, TASKS, Hub, Task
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


def _unloadable(place: str, error: Exception, local: bool = False) -> InspectorError:
    advice = "" if local else " Check the connection, or choose a local copy of it."
    if "gated" in str(error).lower():
        advice = f" It is gated: accept its terms at huggingface.co/datasets/{place}, and sign in with “hf auth login”."
    return InspectorError(f"The data set {place} could not be loaded.{advice} ({first_line(error)})")


def hub_folder(hub: Hub) -> Path:
    import huggingface_hub

    try:
        root = huggingface_hub.snapshot_download(hub.repository, repo_type="dataset", allow_patterns=f"{hub.files}/*")
        next(Path(root, hub.files).iterdir())
    except Exception as error:  # as below
        raise _unloadable(hub.repository, error) from error
    return Path(root, hub.files)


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
        raise _unloadable(place, error, local=copy is not None) from error
    for config, part in parts.items():
        origin = f"{place}/{config or 'default'}/{split}"
        yield from (tables.as_row(record, f"{place}, {split} row {at}", origin) for at, record in enumerate(part, 1))


def _words(file: Path, root: Path) -> set[str]:
    return set(re.findall("[a-z]+", str(file.relative_to(root)).lower()))


def _holds(task: Task, file: Path, root: Path) -> bool:
    parts = root.name, *file.relative_to(root).parts
    return bool(task.place) and any(re.fullmatch(task.place, part.lower()) for part in parts)


def own_files(task: Task, path: Path, files: list[Path]) -> list[Path]:
    """A task's files in a folder of several tasks; those of the full evaluation if the fast one is there too."""
    own = [file for file in files if _holds(task, file, path)]
    others = (each for each in TASKS.values() if each.family != task.family)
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


def scored_files(task: Task, path: Path, suffixes: Sequence[str] = tables.SUFFIXES) -> list[Path]:
    """Of a public set's folder, only the right configuration and the split that is scored."""
    path = path / "evaluation_data" if task.place and (path / "evaluation_data").is_dir() else path
    files = files_in(path, suffixes)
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
    for split in _SCORED_SPLITS[task.hub.split.startswith("val") :]:
        if chosen := [file for file in files if split & _words(file, path)]:
            return [file for file in chosen if not {"mm", "mismatched"} & _words(file, path)] or chosen  # MNLI's
    if task.name in FOR_BANKS and all("train" in _words(file, path) for file in files):
        raise InspectorError(f"{path} has only the training split of {task.family}. To score that, choose its file.")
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
        if task.hub.files:
            paths = [hub_folder(task.hub)]
        else:
            for repository in filter(None, (task.hub.repository, task.hub.second)):
                yield from hub_rows(replace(task.hub, repository=repository), task.hub.split)
    for path in paths:
        if task.hub and not task.hub.files and has_card(path) and not (path / "evaluation_data").is_dir():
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
