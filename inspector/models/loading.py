"""Opening a model by hub id or folder. No code that comes with a model is ever run."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedConfig
from transformers.models.auto import modeling_auto

from inspector.errors import InspectorError, first_line
from inspector.jobs import Job, Progress
from inspector.models import hardware, hub
from inspector.models.catalog import canonical_name, short_name
from inspector.models.likelihood import partial_pass_works
from inspector.models.model import LanguageModel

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


def _plan(name: str, folder: Path, device: torch.device, make_room: Callable[[], None]) -> tuple[Any, torch.dtype]:
    config = _causal_config(name, folder)
    with torch.device("meta"):
        parameters = AutoModelForCausalLM.from_config(config, trust_remote_code=False).num_parameters()
    if not hardware.fits(parameters, torch.float32, device):
        make_room()
    return config, hardware.choose_precision(name, parameters, device)


def _read(name: str, folder: Path, device: torch.device, config: Any, dtype: torch.dtype) -> LanguageModel:
    for part, present in ("weights", hub.has_weights(folder)), ("tokenizer", hub.has_tokenizer(folder)):
        if not present:
            raise InspectorError(f"{name} has no {part}. Save the model and its tokenizer with save_pretrained.")
    loaded: Any = AutoModelForCausalLM.from_pretrained(
        folder,
        config=config,
        dtype=dtype,
        attn_implementation="eager",
        weights_only=True,
        output_loading_info=True,
        **_SAFELY,
    )
    network, report = loaded
    if report["missing_keys"]:  # transformers would fill them with random numbers
        raise InspectorError(
            f"{name} is not a whole causal language model: it has no weights for {min(report['missing_keys'])}."
        )
    return LanguageModel(network.to(device), AutoTokenizer.from_pretrained(folder, **_SAFELY), name)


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
    try:
        folder = hub.local_folder(name)
        name = canonical_name(name)
        if not (folder or download):
            raise InspectorError(f"{short_name(name)} is not on this computer. Choose it above to download it.")
        plan = partial(_plan, name, device=place, make_room=make_room)
        folder = folder or (yield from hub.download(name, plan))
        yield Progress(f"Loading {short_name(name)}")
        model = _read(name, folder, place, *plan(folder))
        yield Progress(f"Checking {short_name(name)}")
        partial_pass_works(model)
        return model
    except InspectorError:
        raise
    except Exception as error:  # each reader of configs, weights and vocabularies has errors of its own
        if not hardware.is_out_of_memory(error):
            raise InspectorError(
                f"{name} could not be opened; its files may be damaged. ({first_line(error)})"
            ) from error
    hardware.release_memory()
    raise InspectorError(f"Memory ran out while loading {name}. {hardware.what_would_fit(place)}")
