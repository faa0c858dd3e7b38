"""The list of editors. Nothing here imports torch."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from inspector.editing.methods.editor import Editor
from inspector.editing.methods.finetune import ConstrainedFineTuning, FineTuning
from inspector.editing.methods.gated import GatedRome
from inspector.editing.methods.hypernetwork import KnowledgeEditor, Mend
from inspector.editing.methods.knowledge_neurons import KnowledgeNeurons
from inspector.editing.methods.memit import Memit
from inspector.editing.methods.rome import Rome
from inspector.errors import InspectorError
from inspector.storage.serialization import register

EDITORS: dict[str, type[Editor]] = {
    editor.name: editor
    for editor in (
        Rome,
        GatedRome,
        Memit,
        FineTuning,
        ConstrainedFineTuning,
        KnowledgeNeurons,
        KnowledgeEditor,
        Mend,
    )
}
DEFAULT_METHOD = Rome.name
DEFAULT_FOR_MANY = Memit.name
_IF_IT_HAS_THEM = ("steps", "statistics")  # so that one command line serves every editor


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def method_named(name: str, among: Iterable[str] = EDITORS) -> str:
    """A method's own name, however it is spelt: FT+L, ft-l or ft_l."""
    spellings = {_letters(method): method for method in among}
    method = spellings.get(_letters(str(name)))
    if method is None:
        raise InspectorError(f"There is no editing method “{name}”. Choose from: {', '.join(spellings.values())}.")
    return method


def editor_named(method: str = DEFAULT_METHOD, /, **settings: Any) -> Editor:
    """An editor with some settings changed. One that is None keeps its default."""
    editor = EDITORS[method_named(method)]
    options = editor.options()
    given = {name: value for name, value in settings.items() if value is not None}
    for name in given:
        if name == "layer" and name not in options:
            raise InspectorError(f"{editor.title} chooses its own layers, so give it none.")
        if name not in (*options, *_IF_IT_HAS_THEM):
            raise InspectorError(f"{editor.title} has no setting “{name}”. It has: {', '.join(options) or 'none'}.")
    return editor(**{name: value for name, value in given.items() if name in options})


def chosen_editor(
    method: str | Editor,
    layer: int | None = None,
    steps: int | None = None,
    statistics: object = None,
    settings: Mapping[str, Any] | None = None,
) -> Editor:
    """From the options that the API and the command line have for it."""
    name = method.name if isinstance(method, Editor) else method
    own = method.settings if isinstance(method, Editor) else {}
    common = {"layer": layer, "steps": steps, "statistics": statistics}
    given = {option: value for option, value in common.items() if value is not None}
    return editor_named(name, **own | given | dict(settings or {}))


def editor_title(method: str) -> str:
    """Also of a method that a stored result names, and that is not listed."""
    return EDITORS[method].title if method in EDITORS else method


def describe_changes(method: str, settings: Mapping[str, Any], with_layer: bool = True) -> str:
    """Those of an editor's or an edit's settings that are not the defaults, in words."""
    if method not in EDITORS:
        return ""
    options = EDITORS[method].options()
    changes = [
        f"{options[name].label}: {Path(str(value)).name if options[name].takes_file else value}"
        for name, default in EDITORS[method]().settings.items()
        if (value := settings.get(name, default)) != default and (with_layer or name != "layer")
    ]
    return "; ".join(changes)


def _from_plain(plain: Mapping[str, Any]) -> Editor:
    return editor_named(plain["method"], **plain["settings"])


register(Editor, lambda editor: {"method": editor.name, "settings": editor.settings}, _from_plain)
