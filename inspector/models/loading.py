"""Opening a model by hub id or folder. No code that comes with a model is ever run."""

import ctypes
import mmap
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedConfig
from transformers.models.auto import modeling_auto

from inspector.errors import InspectorError, first_line, require_range
from inspector.formatting import format_bytes, format_count
from inspector.jobs import Job, Progress, Steps, labelled
from inspector.models import hub
from inspector.models.catalog import canonical_name, short_name
from inspector.models.likelihood import partial_pass_works
from inspector.models.model import LanguageModel
from inspector.models.runtime import hardware, offload
from inspector.models.runtime.hub_kernels import no_hub_kernels
from inspector.storage.paths import cache_folder
from inspector.storage.scratch import Scratch

MAX_LAYERS = 1000
_SAFELY: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}


def _causal_config(name: str, folder: Path) -> Any:
    settings, _ = PreTrainedConfig.get_config_dict(folder, local_files_only=True)
    kind = settings.get("model_type", "unknown")
    if kind not in transformers.CONFIG_MAPPING:
        reason = "needs its own code, which is never run here" if "auto_map" in settings else "is unknown"
        raise InspectorError(f"{name} is of type “{kind}”, which {reason}. A newer transformers may support it.")
    config = AutoConfig.from_pretrained(folder, **_SAFELY)
    # BERT and its kin have a causal class too, but their checkpoints read in both directions.
    is_encoder = kind in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES and not getattr(config, "is_decoder", False)
    if kind not in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES or is_encoder or config.is_encoder_decoder:
        raise InspectorError(
            f"{name} is a “{kind}” model, not a causal language model. "
            "Choose one that continues text from left to right, such as gpt2."
        )
    return config


class _Plan(NamedTuple):
    config: Any
    dtype: torch.dtype
    places: dict[str, torch.device | str] | None = None  # for a model that does not fit on its device


@no_hub_kernels()
def _plan(name: str, folder: Path, device: torch.device, make_room: Callable[[], None]) -> _Plan:
    config = _causal_config(name, folder)
    require_range(f"The number of layers of {name}", config.get_text_config().num_hidden_layers, 1, MAX_LAYERS)
    with torch.device("meta"):
        outline = AutoModelForCausalLM.from_config(config, trust_remote_code=False, attn_implementation="eager")
    parameters = outline.num_parameters()
    if not hardware.fits(parameters, torch.float32, device):
        make_room()
    if dtype := hardware.choose_precision(parameters, device):
        return _Plan(config, dtype)
    if places := offload.device_map(outline, device):
        return _Plan(config, torch.float32, places)
    raise InspectorError(
        f"{name} has {format_count(parameters)} parameters and needs {format_bytes(2 * parameters)} even in half "
        f"precision, which is too much to run from disk. {hardware.what_would_fit(device)}"
    )


def _release_pages(mapped: torch.Tensor) -> None:
    """Give back the whole pages of a mapped tensor, or the model is held twice until it has loaded."""
    start = -(-mapped.data_ptr() // mmap.PAGESIZE) * mmap.PAGESIZE  # rounded up
    length = (mapped.data_ptr() + mapped.nbytes - start) // mmap.PAGESIZE * mmap.PAGESIZE
    if sys.platform == "linux" and length > 0 and mapped.is_contiguous():
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_DONTNEED)


def _unmap(network: torch.nn.Module) -> Steps[None]:
    """Copy the weights that are mapped from their file: they are misaligned and so slow, and change if it does."""
    on_cpu = [parameter for parameter in network.parameters() if parameter.is_cpu]
    mapped = [parameter for parameter in on_cpu if not parameter.untyped_storage().resizable()]
    for done, parameter in enumerate(mapped, 1):
        old = parameter.data
        parameter.data = old.clone()
        _release_pages(old)
        yield done / len(mapped)


def _read(name: str, folder: Path, device: torch.device, plan: _Plan) -> Job[LanguageModel]:
    for part, present in ("weights", hub.has_weights(folder)), ("tokenizer", hub.has_tokenizer(folder)):
        if not present:
            raise InspectorError(f"{name} has no {part}. Save the model and its tokenizer with save_pretrained.")
    scratch = Scratch(folder) if plan.places else None
    with no_hub_kernels():
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            folder,
            config=plan.config,
            dtype=plan.dtype,
            device_map=plan.places,
            offload_folder=scratch and scratch.path,
            attn_implementation="eager",
            use_kernels=False,
            weights_only=True,
            output_loading_info=True,
            **_SAFELY,
        )
    network, report = loaded
    if report["missing_keys"]:  # transformers would fill them with random numbers
        raise InspectorError(
            f"{name} is not a whole causal language model: it has no weights for {min(report['missing_keys'])}."
        )
    offload.watch_files(network, folder)
    tokenizer = AutoTokenizer.from_pretrained(folder, **_SAFELY)
    network = network if plan.places else network.to(device)
    yield from labelled(_unmap(network), f"Loading {short_name(name)}")
    model = LanguageModel(network, tokenizer, name)
    model.scratch = scratch
    return model


def load(
    name: str | None = None,
    device: str | None = None,
    make_room: Callable[[], None] = lambda: None,
    download: bool = True,
) -> Job[LanguageModel]:
    """Open a model, downloading it if need be. `make_room` is called if it would not fit in full precision."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    place = hardware.choose_device(device)
    name = (name or "").strip() or hardware.default_model(place)
    folder = None
    try:
        folder = hub.local_folder(name)
        name = canonical_name(name)
        if not (folder or download):
            raise InspectorError(f"{short_name(name)} is not on this computer. Choose it above to download it.")
        plan = partial(_plan, name, device=place, make_room=make_room)
        folder = folder or (yield from hub.download(name, plan))
        yield Progress(f"Loading {short_name(name)}")
        model = yield from _read(name, folder, place, plan(folder))
        yield Progress(f"Checking {short_name(name)}")
        partial_pass_works(model)
        return model
    except InspectorError:
        raise
    except Exception as error:  # each reader of configs, weights and vocabularies has errors of its own
        if "while serializing" in str(error):  # weights that go to disk
            raise InspectorError(
                f"Cannot write {cache_folder()}, where {name} needs room: {first_line(error)}"
            ) from error
        if not hardware.is_out_of_memory(error):
            cached = hub.cached_in(folder) if folder else None
            cure = f" To download it again, delete {cached}." if cached else ""
            raise InspectorError(
                f"{name} could not be opened; its files may be damaged. ({first_line(error)}){cure}"
            ) from error
    hardware.release_memory()
    raise InspectorError(f"Memory ran out while loading {name}. {hardware.what_would_fit(place)}")
