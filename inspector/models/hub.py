"""Finding a model's files: in a folder, in the hub's cache, or by a download that can be cancelled."""

import io
import json
import threading
from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub import errors
from tqdm import tqdm

from inspector.errors import InspectorError, first_line
from inspector.formatting import format_bytes
from inspector.jobs import Job, Progress, in_background
from inspector.models.catalog import full_id, short_name, split_revision
from inspector.storage.paths import user_path

# In order of preference. Pickled weights are read by torch's restricted loader, which runs no code.
WEIGHT_FORMATS = (("model.safetensors", "model*.safetensors*"), ("pytorch_model.bin", "pytorch_model*.bin*"))
VOCABULARIES = ("tokenizer.json", "tokenizer.model", "vocab.json", "vocab.txt", "spiece.model")
SIDE_FILES = ("generation_config.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")


class _Cancelled(Exception):  # noqa: N818 - a signal, not an error
    pass


def has_weights(folder: Path) -> bool:
    for single, _ in WEIGHT_FORMATS:
        index = folder / f"{single}.index.json"
        files = json.loads(index.read_bytes())["weight_map"].values() if index.is_file() else [single]
        if all((folder / file).is_file() for file in files):
            return True
    return False


def has_tokenizer(folder: Path) -> bool:
    return any((folder / file).is_file() for file in VOCABULARIES)


def local_folder(name: str) -> Path | None:
    """The folder that `name` stands for without any network: itself, or a complete copy in the hub's cache."""
    path = user_path(name)
    if (path / "config.json").is_file():
        return path.resolve()
    try:
        hub_id, revision = split_revision(full_id(name))
        for repository in dict.fromkeys([hub_id, short_name(hub_id)]):
            config = hub.try_to_load_from_cache(repository, "config.json", revision=revision)
            if isinstance(config, str) and has_weights(folder := Path(config).parent) and has_tokenizer(folder):
                return folder
    except errors.HFValidationError:
        pass
    if (path / "config.json").is_symlink():
        raise InspectorError(f"The files in {name} are links that lead nowhere, as when it is moved out of a cache.")
    if path.exists() and full_id(name) == name:
        raise InspectorError(f"{name} is not a model's folder. Choose the folder that holds its config.json.")
    if path.is_absolute() or name.startswith((".", "~")):
        raise InspectorError(f"There is no folder {name}.")
    return None


def cached_in(folder: Path) -> Path | None:
    """The repository's folder in the hub's cache, if `folder` is one of its snapshots."""
    return folder.parents[1] if folder.parent.name == "snapshots" else None


def download(repository: str, check_config: Callable[[Path], object]) -> Job[Path]:
    """Fetch only what loading needs. `check_config` may refuse the model before its weights are fetched."""
    hub.constants.HF_HUB_DISABLE_XET = True  # a Xet download cannot be stopped
    try:
        hub_id, revision = split_revision(repository)
        ask = partial(hub.model_info, hub_id, revision=revision, timeout=20)
        info = yield from in_background(ask, lambda: Progress("Asking the hub"))
        files = [sibling.rfilename for sibling in info.siblings or () if "/" not in sibling.rfilename]
        if "config.json" not in files:
            raise InspectorError(f"{repository} has no config.json, so it is not a transformers language model.")
        folder = yield from _fetch(repository, ["config.json"])
        check_config(folder)
        formats = ([file for file in files if fnmatch(file, pattern)] for _, pattern in WEIGHT_FORMATS)
        small = [file for file in files if file in (*SIDE_FILES, *VOCABULARIES, "merges.txt")]
        weights: list[str] = next(filter(None, formats), [])
        return (yield from _fetch(repository, [*small, *weights]))
    except InspectorError:
        raise
    except Exception as error:  # the hub's client raises its HTTP library's errors too, and that library varies
        raise InspectorError(_explain(repository, error)) from error


def revisions(name: str) -> list[str]:
    """The branches and tags that a name such as “someone/model@chck_*” stands for."""
    hub_id, pattern = split_revision(name)
    try:
        found = hub.list_repo_refs(hub_id)
    except Exception as error:  # as above
        raise InspectorError(_explain(hub_id, error)) from error
    refs = [*found.branches, *found.tags]
    names = [f"{hub_id}@{ref.name}" for ref in refs if fnmatch(ref.name, pattern or "*")]
    if not names:
        raise InspectorError(f"No branch or tag of {hub_id} matches “{pattern}”.")
    return names


def _explain(repository: str, error: Exception) -> str:
    refusal = error.__cause__ if isinstance(error.__cause__, errors.HfHubHTTPError) else error
    if isinstance(refusal, errors.RevisionNotFoundError):
        return "{} has no branch, tag or commit “{}”.".format(*split_revision(repository))
    if isinstance(refusal, errors.GatedRepoError):
        return (
            f"{repository} is gated. Accept its terms at huggingface.co/{repository}, "
            "sign in with “hf auth login”, and try again."
        )
    if isinstance(refusal, errors.HFValidationError) or (
        isinstance(refusal, errors.HfHubHTTPError) and refusal.response.status_code in (401, 403, 404)
    ):
        return (
            f"There is no model “{repository}” that you can open on the Hugging Face hub, and no such folder. "
            "Check the spelling: an id looks like “openai-community/gpt2”."
        )
    if isinstance(error, OSError) and error.strerror and not isinstance(error, ConnectionError):
        return f"{repository} could not be saved in {hub.constants.HF_HUB_CACHE}: {error.strerror}."
    return (
        f"{repository} is neither a folder here nor downloaded, and the Hugging Face hub cannot be reached. "
        f"Check the connection, or choose a downloaded model or a folder. ({first_line(error)})"
    )


def _fetch(repository: str, files: Sequence[str]) -> Job[Path]:
    hub_id, revision = split_revision(repository)
    cancelled = threading.Event()
    bars: list[Any] = []

    class Counter(tqdm):  # type: ignore[misc]
        def __init__(self, *_: Any, total: int | None = None, initial: int = 0, **__: Any) -> None:
            super().__init__(total=total, initial=initial, file=io.StringIO(), disable=False)
            bars.append(self)

        def update(self, n: int = 1) -> None:
            if cancelled.is_set():
                raise _Cancelled
            self.n += n

    def progress(file: str) -> Progress:
        message = f"Downloading {short_name(repository)}, {file}"
        if not bars or not bars[-1].total:
            return Progress(message)
        done = bars[-1].n
        total = bars[-1].total
        return Progress(f"{message}: {format_bytes(done)} of {format_bytes(total)}", done / total)

    try:
        for file in files:
            bars.clear()
            fetch = partial(hub.hf_hub_download, hub_id, file, revision=revision, tqdm_class=Counter)
            path = yield from in_background(fetch, partial(progress, file))
    finally:
        cancelled.set()
    return Path(path).parent
