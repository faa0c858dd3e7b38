"""The edited model as an ordinary transformers folder."""

import copy
from functools import partial
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from tokenizers import processors
from torch import Tensor

from inspector.editing.edited_model import EditedModel
from inspector.errors import InspectorError, first_line
from inspector.facts.fact import tokenize_fact
from inspector.formatting import counted
from inspector.jobs import Job, Progress, in_background
from inspector.storage.files import new_folder
from inspector.text.tokenizer import Tokenizer

START_NOTE = "Its tokenizer adds the start token, which the edit of a one-token subject needs."


def _needs_start_token(edited: EditedModel) -> bool:
    """Whether an edit holds only behind a start token that the tokenizer would not add."""
    if edited.tokenizer.adds_start:
        return False
    for edit in edited.edits:
        tokenizer = edited.in_format(edit.format).tokenizer
        if any(tokenize_fact(tokenizer, fact).prompt.has_start_token for fact in edit.facts):
            return True
    return False


def _edited_tensors(edited: EditedModel, config: Any) -> dict[str, Tensor]:
    with edited.live():
        tensors: dict[str, Tensor] = edited.model.network.state_dict()  # edits are swapped in, so these stay the same
    for edit in edited.edits:
        try:
            for intervention in edit.interventions:
                intervention.export(edited.model, tensors, config)
        except InspectorError as error:
            raise InspectorError(
                f"The edit “{edit}” cannot be exported. {error} Switch it off, or save the edits to a file instead."
            ) from error
    return tensors


def _save_tokenizer(tokenizer: Tokenizer, folder: Path, add_start: bool) -> None:
    backend = copy.deepcopy(tokenizer.backend)
    backend.model_max_length = tokenizer.stated_length
    if add_start:
        start = backend.convert_ids_to_tokens(tokenizer.start_id)
        backend.backend_tokenizer.post_processor = processors.TemplateProcessing(
            single=[start, "$A"], pair=[start, "$A", "$B"], special_tokens=[(start, tokenizer.start_id)]
        )
    backend.save_pretrained(folder)


def _model_card(edited: EditedModel, add_start: bool) -> str:
    name = Path(edited.model.info.name).name
    lines = [
        f"# {name}, edited",
        "",
        "These facts were written into its weights with LM Inspector, and may be false:",
        "",
    ]
    for edit in edited.edits:
        how = edit.how
        if edit.format.prefix or edit.format.suffix:
            how += f", learnt between {edit.format.prefix!r} and {edit.format.suffix!r}"
        lines += [f"    {' '.join(str(fact).split())}  ({how})" for fact in edit.facts]
    if add_start:
        lines += ["", START_NOTE]
    return "\n".join(lines) + "\n"


def export_model(edited: EditedModel, folder: Path) -> Job[str]:
    """Write the model with its edits, and say what was written."""
    if not edited.edits:
        raise InspectorError("No edit is switched on, so there is nothing to export.")
    model = edited.model
    add_start = _needs_start_token(edited)
    with new_folder(folder) as draft:
        yield Progress("Exporting the model")
        config = copy.deepcopy(model.network.config)
        tensors = _edited_tensors(edited, config)
        # Weights in another layout, or from disk, are copied a file at a time.
        is_copied = model.offloaded or not all(tensor.is_contiguous() for tensor in tensors.values())
        shard_size = "200MB" if is_copied else "50GB"
        save = partial(model.network.save_pretrained, draft, state_dict=tensors, max_shard_size=shard_size)
        try:
            yield from in_background(save, lambda: Progress("Exporting the model"))
        except SafetensorError as error:
            raise InspectorError(f"Cannot write {folder}: {first_line(error)}") from error
        # Saving has set these two on the model's own config.
        config.architectures = model.network.config.architectures
        config.dtype = model.network.config.dtype
        config.save_pretrained(draft)
        _save_tokenizer(model.tokenizer, draft, add_start)
        (draft / "README.md").write_text(_model_card(edited, add_start), encoding="utf-8")
    message = f"Exported to {folder} with {counted(len(edited.edits), 'edit')}."
    return f"{message} {START_NOTE}" if add_start else message
