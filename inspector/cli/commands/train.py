"""`lm-inspector train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from inspector.cli import common
from inspector.editing.methods.hypernetworks.recipes import DEFAULT_RECIPE, Training
from inspector.jobs import Progress
lazy from inspector.engine.requests.editing import TrainRequest


def train(
    method: Annotated[str, Argument(metavar="METHOD", help="ke or mend.", show_default=False)],
    data: Annotated[
        Path | None, Option(parser=common.existing_path, help="Edit records. Default: the starter pack.")
    ] = None,
    target_column: common.TargetColumn = None,
    recipe: Annotated[str, Option(help="reduced, or published, which takes hours to days on a GPU.")] = DEFAULT_RECIPE,
    steps: Annotated[int | None, Option(min=1, help="The most steps. Fewer than were taken ends it there.")] = None,
    afresh: Annotated[bool, Option("--afresh", help="Replace an earlier editor, or another stopped training.")] = False,
    model: common.Model = None,
    device: common.Device = None,
    edits: common.Edits = None,
    as_json: common.AsJson = False,
) -> None:
    """Train KE or MEND on a model's original weights. Ctrl+C stops it, and the same command goes on from there."""
    facts = str(data) if data else None
    request = TrainRequest(
        method=method, facts=facts, target_column=target_column, recipe=recipe, steps=steps, afresh=afresh
    ).preloaded()
    with common.opened(model, device, edits) as lm:
        show = lm.on_progress
        shown = 0

        def watch(progress: Progress) -> None:
            nonlocal shown
            if isinstance(progress.partial, Training):
                for validation in progress.partial.validations[shown:]:
                    common.console(stderr=True).print(
                        f"Step {validation.step:,}: held-out loss {validation.loss:.3f}, {validation.said:.0%} take"
                    )
                    shown += 1
            if show:
                show(progress)

        lm.on_progress = watch
        training, seconds = common.timed(lambda: lm.run(request))
    if not as_json:
        common.console().print(training.summary)
        return
    common.print_json(
        lm,
        seconds,
        training,
        recipe=recipe,
        steps=training.step,
        records=training.records,
        held_out=training.held_out,
        notes=training.notes,
        plain=training.plain and training.plain._asdict(),
        validations=[validation._asdict() for validation in training.validations],
    )
