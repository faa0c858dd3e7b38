"""`lm-inspector train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from inspector.cli import common
from inspector.jobs import Progress


def train(
    method: Annotated[str, Argument(metavar="METHOD", help="ke or mend.", show_default=False)],
    data: Annotated[
        Path | None, Option(parser=common.existing_path, help="Edit records. Default: the starter pack.")
    ] = None,
    recipe: Annotated[str, Option(help="reduced, or published, which takes hours to days on a GPU.")] = "reduced",
    steps: Annotated[int | None, Option(min=1, help="The most steps. Fewer than were taken ends it there.")] = None,
    afresh: Annotated[bool, Option("--afresh", help="Replace an earlier editor, or another stopped training.")] = False,
    model: common.Model = None,
    device: common.Device = None,
    edits: common.Edits = None,
    as_json: common.AsJson = False,
) -> None:
    """Train KE or MEND on a model's original weights. Ctrl+C stops it, and the same command goes on from there."""
    from inspector.editing.methods.hypernetworks.recipes import Training, recipe_for
    from inspector.editing.methods.registry import method_named

    recipe_for(method_named(method), recipe)
    with common.opened(model, device, edits) as lm:
        show, shown = lm.on_progress, 0

        def watch(progress: Progress) -> None:
            nonlocal shown
            for each in progress.partial.validations[shown:] if isinstance(progress.partial, Training) else ():
                common.console(stderr=True).print(
                    f"Step {each.step:,}: held-out loss {each.loss:.3f}, {each.said:.0%} take"
                )
                shown += 1
            if show:
                show(progress)

        lm.on_progress = watch
        training, seconds = common.timed(lambda: lm.train(method, data, recipe=recipe, steps=steps, afresh=afresh))
    if as_json:
        validations = [each._asdict() for each in training.validations]
        fields = {"recipe": recipe, "steps": training.step, "records": training.records, "held_out": training.held_out}
        common.print_json(
            lm, seconds, **fields, plain=training.plain and training.plain._asdict(), validations=validations
        )
    else:
        common.console().print(training.summary)
