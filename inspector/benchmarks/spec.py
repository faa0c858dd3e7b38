"""A task, and how it is to be scored."""

from dataclasses import dataclass
from pathlib import Path

from inspector.benchmarks.items import MAX_ITEMS
from inspector.editing.methods.editor import MAX_LAYER, Editor
from inspector.editing.methods.registry import DEFAULT_METHOD, EDITORS, editor_named, editor_title, method_named
from inspector.errors import InspectorError, require_range, require_text
from inspector.models.decoding import MAX_SEED
from inspector.storage.paths import user_path
from inspector.text.language import language_code

MAX_SHOTS = 100


UNEDITED = "none"  # in place of an editor


SPLITS = ("auto", "lines", "sentences")


@dataclass(frozen=True)
class TaskSpec:
    """A task, where its data comes from, and how much of it to score."""

    task: str
    paths: tuple[str, ...] = ()  # files or folders; without them or a text, the hub or the starter pack
    text: str | None = None
    language: str | None = None  # of the user's own data; None guesses it
    shots: int = 0
    limit: int | None = None  # the first items
    sample: int | None = None  # random items
    seed: int = 1  # of the order in which items are scored, and so of the sample
    split: str = "auto"  # how a text is cut into sentences
    stride: int | None = None  # of the window over whole documents; None is half the model's context
    # The rest is for the editing tasks.
    method: str | None = None  # an editor, or "none"; None is the default
    layer: int | None = None
    sequential: bool = False  # all edits on one model, instead of each on fresh weights
    generations: int = 50  # the records, chosen at random, that fluency and consistency are measured on
    references: str | None = None  # the ROME authors' attribute_snippets.json
    hub: bool = False  # changes nothing: without paths, a public task always takes the hub's set
    target_column: str | None = None  # that holds the answer to edit to; None chooses it
    settings: tuple[tuple[str, bool | int | float | str], ...] = ()  # the editor's other settings, by name

    def __post_init__(self) -> None:
        if self.text is not None:
            require_text("The text to score", self.text)
        require_range("The number of examples", self.shots, 0, MAX_SHOTS)
        require_range("The seed", self.seed, 0, MAX_SEED)
        for name, value in ("The limit", self.limit), ("The sample", self.sample), ("The stride", self.stride):
            if value is not None:
                require_range(name, value, 1, MAX_ITEMS)
        if self.language:
            object.__setattr__(self, "language", language_code(self.language))
        if self.split not in SPLITS:
            raise InspectorError(f"There is no split “{self.split}”. Choose from: {', '.join(SPLITS)}.")
        require_range("The number of records to generate for", self.generations, 0, MAX_ITEMS)
        if self.layer is not None:
            require_range("The layer", self.layer, 0, MAX_LAYER)
        if self.references is not None:
            object.__setattr__(self, "references", str(user_path(self.references).resolve()))
        if self.method is not None:
            object.__setattr__(self, "method", method_named(self.method, [*EDITORS, UNEDITED]))
        object.__setattr__(self, "settings", tuple(sorted(dict(self.settings).items())))

    @property
    def method_name(self) -> str:
        return self.method or DEFAULT_METHOD

    @property
    def editor(self) -> Editor | None:
        """None where the unedited model is scored."""
        if self.method == UNEDITED:
            return None
        return editor_named(self.method_name, **{"layer": self.layer} | dict(self.settings))

    @property
    def editor_title(self) -> str:
        if self.method == UNEDITED:
            return "Unedited"
        parts = [editor_title(self.method_name)]
        if self.layer is not None:
            parts.append(f"layer {self.layer}")
        parts += [f"{name} {Path(value).name if isinstance(value, str) else value}" for name, value in self.settings]
        if self.sequential:
            parts.append("all at once" if EDITORS[self.method_name].writes_at_once else "in sequence")
        return ", ".join(parts)
