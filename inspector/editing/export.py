"""The edited model as an ordinary transformers folder."""

import copy
from functools import partial
from pathlib import Path

from safetensors import SafetensorError
from tokenizers import processors

from inspector.editing.stack import EditStack
from inspector.errors import InspectorError, first_line
from inspector.facts.fact import tokenize_fact
from inspector.jobs import Job, Progress, in_background
from inspector.storage.files import new_folder
from inspector.text.tokenizer import Tokenizer

START_NOTE = "Its tokenizer adds the start token, which the edit of a one-token subject needs."


def _needs_start_token(stack: EditStack) -> bool:
    """Whether an edit holds only behind a start token that the tokenizer would not add."""
    tokenizer, subjects = stack.model.tokenizer, stack.subjects
    prompts = (tokenize_fact(tokenizer, fact, subjects).prompt for edit in stack.active for fact in edit.facts)
    return not tokenizer.adds_start and any(prompt.has_start_token for prompt in prompts)


def _save_tokenizer(tokenizer: Tokenizer, folder: Path, add_start: bool) -> None:
    backend = copy.deepcopy(tokenizer.backend)
    backend.model_max_length = tokenizer.stated_length
    if add_start:
        start = backend.convert_ids_to_tokens(tokenizer.start_id)
        backend.backend_tokenizer.post_processor = processors.TemplateProcessing(
            single=[start, "$A"], pair=[start, "$A", "$B"], special_tokens=[(start, tokenizer.start_id)]
        )
    backend.save_pretrained(folder)


def _model_card(stack: EditStack, add_start: bool) -> str:
    facts = [f"    {' '.join(str(fact).split())}  ({edit.how})" for edit in stack.active for fact in edit.facts]
    name = Path(stack.model.info.name).name
    about = f"# {name}, edited\n\nThese facts were written into its weights with LM Inspector, and may be false:\n"
    return "\n".join([about, *facts, "", *[START_NOTE + "\n"] * add_start])


def export_model(stack: EditStack, folder: Path) -> Job[str]:
    """Write the model with the edits that are switched on, and say what was written."""
    if not stack.active:
        raise InspectorError("No edit is switched on, so there is nothing to export.")
    weights, add_start, count = stack.edited, _needs_start_token(stack), len(stack.active)
    card = _model_card(stack, add_start)
    with new_folder(folder) as draft:
        yield Progress("Exporting the model")
        with stack.using(weights):
            tensors = stack.model.network.state_dict()  # edits are swapped in, so these stay as they are
        # Weights in another layout, or from disk, are copied a file at a time.
        lean = stack.model.offloaded or not all(each.is_contiguous() for each in tensors.values())
        save = partial(
            stack.model.network.save_pretrained, draft, state_dict=tensors, max_shard_size="200MB" if lean else "50GB"
        )
        try:
            yield from in_background(save, lambda: Progress("Exporting the model"))
        except SafetensorError as error:
            raise InspectorError(f"Cannot write {folder}: {first_line(error)}") from error
        _save_tokenizer(stack.model.tokenizer, draft, add_start)
        (draft / "README.md").write_text(card, encoding="utf-8")
    return f"Exported to {folder} with {count} edit{'s' * (count > 1)}. {START_NOTE * add_start}".strip()
