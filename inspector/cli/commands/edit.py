"""The commands that change weights: `edit`, `edit-many` and `export`, and `card` for what they saved."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from inspector.cli import common
from inspector.editing.methods.editor import LayerEditor
from inspector.editing.methods.registry import DEFAULT_FOR_MANY, DEFAULT_METHOD, EDITORS, chosen_editor
from inspector.errors import InspectorError, require_range
from inspector.storage.files import check_new_folder
from inspector.storage.paths import data_folder
from inspector.text.subjects import check_prompt
lazy from inspector.api.inspector import Inspector
lazy from inspector.cli.output.edits import Report, print_edit_result
lazy from inspector.editing.files import check_edit_destination
lazy from inspector.engine.requests.editing import EditManyRequest, EditRequest, ExportRequest

Method = Annotated[str, Option(help=f"The editor: {', '.join(EDITORS)}.")]
Layer = Annotated[int | None, Option(help="MEMIT's last. Default: the editor's own for the model.")]
Save = Annotated[Path | None, Option(parser=common.path, help="Write this edit, after any from --edits, to a file.")]
Steps = Annotated[int | None, Option(help=f"The most optimisation steps to take. Default: {LayerEditor.steps}.")]
Statistics = Annotated[str | None, Option(help="Key statistics: sampled (the default), none, or a text file.")]
KeepHarmful = Annotated[bool, Option("--keep-harmful", help="Keep an edit that damages the model.")]
WithCard = Annotated[bool, Option(help="Write the report card, and recheck the edits from --edits.")]


def _check_save(save: Path | None, edits: Path | None, replace: bool) -> None:
    """Before any model is loaded. The file that --edits reads loses nothing by being written."""
    if save:
        check_edit_destination(save, replace or bool(edits and save.resolve() == edits.resolve()))


def _save(lm: Inspector, save: Path, replace: bool) -> None:
    """The edits end with this command, so if their file fails after all, they go to the data folder."""
    try:
        lm.save_edits(save, replace=replace)
    except InspectorError as error:
        spare = data_folder() / "rescued" / f"{datetime.now():%Y-%m-%d %H.%M.%S.%f}.safetensors"
        try:
            lm.save_edits(spare)
        except InspectorError:
            raise error from None
        raise InspectorError(f"{error} The edits were saved to {spare} instead.") from error


def _print_saving(save: Path | None) -> None:
    common.console().print(f"\nSaved to {save}." if save else "\nTo keep the edit, add --save FILE.", style="dim")


def edit(
    prompt: common.PromptText,
    target: common.Target,
    subject: common.Subject = None,
    method: Method = DEFAULT_METHOD,
    layer: Layer = None,
    save: Save = None,
    replace: common.Replace = False,
    steps: Steps = None,
    statistics: Statistics = None,
    settings: common.Settings = None,
    keep_harmful: KeepHarmful = False,
    occurrence: common.Occurrence = None,
    card: WithCard = True,
    true: common.TrueAnswer = "",
    paraphrase: common.Paraphrases = None,
    neighbour: common.Neighbours = None,
    model: common.Model = None,
    device: common.Device = None,
    edits: common.Edits = None,
    as_json: common.AsJson = False,
) -> None:
    """Rewrite a fact, and show the continuation before and after, with a report card."""
    check_prompt(prompt, subject, occurrence)
    _check_save(save, edits, replace)
    editor = chosen_editor(method, layer, steps, statistics, common.settings_from(settings))
    with common.opened(model, device, edits) as lm:
        fact = lm.fact(prompt, target, subject, occurrence, true, paraphrase or (), neighbour or ())
        request = EditRequest(fact=fact, editor=editor, keep_harmful=keep_harmful)
        result, seconds = common.timed(lambda: lm.run(request))
        if save:
            _save(lm, save, replace)  # before the card, which may be interrupted
        report = Report(lm, result.edit if card else None)
    if not as_json:
        print_edit_result(common.console(), result)
        report.print()
        _print_saving(save)
        return
    common.print_json(
        lm,
        seconds,
        result,
        before=result.before,
        after=result.after,
        p_target_before=result.p_target_before,
        p_target_after=result.p_target_after,
        took=result.took,
        perplexity_change=result.perplexity_change,
        total_perplexity_change=result.total_perplexity_change,
        subject=result.fact.subject,
        target=result.fact.target,
        method=result.edit.method,
        layer=max(result.edit.layers, default=None),
        steps=max(len(result.optimisation.probabilities) - 1, 0),
        neurons=list(map(vars, result.optimisation.neurons)),
        summary=result.summary,
        **report.record,
    )


def edit_many(
    data: Annotated[
        Path, Argument(parser=common.existing_path, help="A table of facts, or a CounterFact, zsRE or KnowEdit file.")
    ],
    method: Method = DEFAULT_FOR_MANY,
    limit: Annotated[int | None, Option(min=1, help="Take the first N facts.")] = None,
    target_column: common.TargetColumn = None,
    layer: Layer = None,
    save: Save = None,
    replace: common.Replace = False,
    steps: Steps = None,
    statistics: Statistics = None,
    settings: common.Settings = None,
    keep_harmful: KeepHarmful = False,
    card: WithCard = True,
    model: common.Model = None,
    device: common.Device = None,
    edits: common.Edits = None,
    as_json: common.AsJson = False,
) -> None:
    """Write many facts as one edit: all at once with MEMIT, or one after another with the other editors."""
    _check_save(save, edits, replace)
    editor = chosen_editor(method, layer, steps, statistics, common.settings_from(settings))
    request = EditManyRequest(
        facts=str(data), limit=limit, target_column=target_column, editor=editor, keep_harmful=keep_harmful
    ).preloaded()
    with common.opened(model, device, edits) as lm:
        result, seconds = common.timed(lambda: lm.run(request))
        if save:
            _save(lm, save, replace)
        report = Report(lm, result.edit if card else None)
    if as_json:
        pairs = zip(result.edit.facts, result.held, strict=True)
        facts = [
            {"prompt": fact.prompt, "subject": fact.subject, "target": fact.target, "held": held}
            for fact, held in pairs
        ]
        changed = {
            "layers": result.edit.layers,
            "perplexity_change": result.perplexity_change,
            "total_perplexity_change": result.total_perplexity_change,
            "resumed": result.resumed,
            "notes": result.notes,
        }
        common.print_json(lm, seconds, result, facts=facts, skipped=result.skipped, **changed, **report.record)
        return
    common.console().print(f"{result.edit.how}: {result.summary}")
    report.print()
    _print_saving(save)


def card(
    number: Annotated[int | None, Option(help="Which edit, counted from 1. Default: the last.")] = None,
    model: common.Model = None,
    device: common.Device = None,
    edits: common.Edits = None,
    as_json: common.AsJson = False,
) -> None:
    """Show the report card of a saved edit, and recheck the others in its file."""
    if not edits:
        raise InspectorError("Give the edit file with --edits.")
    with common.opened(model, device, edits) as lm:
        number = len(lm.edits) if number is None else number
        require_range("The edit's number", number, 1, len(lm.edits))
        report, seconds = common.timed(lambda: Report(lm, lm.edits[number - 1]))
    if as_json:
        common.print_json(lm, seconds, report.card, **report.record)
    else:
        common.console().print(str(lm.edits[number - 1]), style="bold")
        report.print()


def export(
    folder: Annotated[Path, Argument(parser=common.path, help="A new or empty folder.", show_default=False)],
    model: common.Model = None,
    device: common.Device = None,
    edits: common.Edits = None,
    as_json: common.AsJson = False,
) -> None:
    """Write the model with the edits from --edits as an ordinary transformers folder."""
    if not edits:
        raise InspectorError("Give the edit file with --edits.")
    check_new_folder(folder)
    with common.opened(model, device, edits) as lm:
        response, seconds = common.timed(lambda: lm.respond(ExportRequest(folder=str(folder))))
    if as_json:
        common.print_json(lm, seconds, response, folder=str(folder.resolve()), summary=response.result)
    else:
        common.console().print(response.result)
