"""From facts to an `Edit` by any editor. It is neither checked nor applied here."""

from collections.abc import Sequence

from inspector.editing.edit import MAX_FACTS, Edit
from inspector.editing.edited_model import EditedModel
from inspector.editing.interventions import split_by_kind
from inspector.editing.methods.editor import Editor
from inspector.editing.results import Optimisation
from inspector.errors import InspectorError
from inspector.facts.fact import Fact, tokenize_fact
from inspector.jobs import Job
from inspector.storage.checkpoint import Checkpoint


def check_count(facts: int) -> None:
    if not 0 < facts <= MAX_FACTS:
        raise InspectorError(f"One edit takes between 1 and {MAX_FACTS:,} facts, not {facts:,}.")


def checkpoint_for(base: EditedModel, facts: Sequence[Fact], editor: Editor) -> Checkpoint:
    info = base.model.info
    inputs = info.precision, base.digests, base.format, editor.name, editor.recorded_settings(info), list(facts)
    return Checkpoint(info.fingerprint, *inputs)


def warm_up(base: EditedModel, editor: Editor) -> Job[None]:
    editor.layers(base.model)  # refuses a model that cannot be edited
    return editor.warm_up(base.original)


def compute_edit(
    base: EditedModel, facts: Sequence[Fact], editor: Editor, checkpoint: Checkpoint | None = None
) -> Job[tuple[Edit, Optimisation]]:
    """One edit that writes `facts` on top of `base`, and how its last fact was learnt."""
    check_count(len(facts))
    editor.layers(base.model)  # refuses a model that cannot be edited
    stated = tuple(tokenize_fact(base.original.tokenizer, fact).fact for fact in facts)
    tokenizer = base.plus(Edit(stated, editor.name, ())).tokenizer  # as the edited model will read them
    # A prompt that comes twice gets its last target, as it would from two edits.
    latest = list({fact.prompt: tokenize_fact(tokenizer, fact) for fact in stated}.values())
    settings = editor.recorded_settings(base.model.info)
    yield from warm_up(base, editor)
    with checkpoint or Checkpoint() as progress:
        interventions, optimisation = yield from editor.write_all(base, latest, progress)
    # In the order that an edit file keeps, so that the digest survives saving.
    updates, others = split_by_kind(interventions)
    written = tuple(tokenized.fact for tokenized in latest)
    edit = Edit(written, editor.name, (*updates, *others), settings=settings, format=base.format, title=editor.title)
    return edit, optimisation
