"""A benchmark run's description: everything that its result depends on. Its fields are a stored format."""

from dataclasses import dataclass
from typing import Any

from inspector.benchmarks.items import FAST, UNREVIEWED, DatasetInfo
from inspector.benchmarks.spec import TaskSpec
from inspector.formatting import counted
from inspector.models.catalog import display_name
from inspector.storage.hashing import digest
from inspector.storage.serialization import plain, typed
from inspector.text.prompt_format import PLAIN, PromptFormat

type Protocol = dict[str, int | bool | str]

SKIPPED = "skipped"  # in an editing run's protocol: the rows that could not be used, in words


@dataclass(frozen=True)
class ScoredModel:
    """A model with its edits."""

    name: str
    identity: str
    precision: str
    edits: tuple[str, ...] = ()  # described
    edit_digests: tuple[str, ...] = ()
    setup: str = ""  # a digest of its tokenizer and config; empty in results from before that was recorded
    newest_target: str = ""  # of its last edit, to tell it from others at a glance

    @property
    def unedited_key(self) -> tuple[str, str, str]:
        return self.identity, self.setup, self.precision

    @property
    def key(self) -> tuple[object, ...]:
        return *self.unedited_key, self.edit_digests

    @property
    def label(self) -> str:
        label = display_name(self.name)
        if self.precision != "fp32":
            label += f" ({self.precision})"
        if self.edits:
            label += f" + {counted(len(self.edits), 'edit')} ({self.newest_target})"
        return label


@dataclass(frozen=True)
class Run:
    """Everything that a result depends on, and where it was made."""

    contestant: ScoredModel
    selection: TaskSpec
    about: DatasetInfo
    data_digest: str
    protocol: Protocol  # how it is scored; for an editing task also the editor and its settings
    environment: dict[str, str]  # when it was first scored, on which device, and the libraries' versions
    started: str  # when it was last asked for
    prompt_format: PromptFormat = PLAIN
    key: str = ""  # equal for runs that must give the same result, so that one can continue the other

    def __post_init__(self) -> None:
        if self.key:  # a stored run keeps the key that it was stored under
            return
        about = self.about
        description = {
            "measurement": self.measurement,
            "seed": self.selection.seed,
            "data": [about.source, about.language, about.content, about.starter, about.skipped, about.held_out],
        }
        object.__setattr__(self, "key", digest(description)[:24])

    @property
    def measurement(self) -> str:
        """Equal for the same model on the same items by the same protocol, wherever the model and the data lay."""
        spec = self.selection
        description = {
            "model": self.contestant.key,
            "items": [self.about.task, self.about.shots, self.data_digest, spec.limit, spec.sample],
            "protocol": {name: value for name, value in self.protocol.items() if name != SKIPPED},
            "layer": spec.layer,
            "format": plain(self.prompt_format),
        }
        return digest(description)

    @property
    def variant(self) -> tuple[object, ...]:
        """Equal for runs whose scores may stand in one chart: other models and translations, but the same cut."""
        about = self.about
        spec = self.selection
        sample = (spec.sample, spec.seed) if spec.sample else None
        return about.family, about.starter, about.shots, self.protocol.get("stride"), spec.limit, sample

    @property
    def title(self) -> str:
        """The task, with all that makes its scores differ in kind."""
        return f"{self.data_title}: {self.editor_title}" if self.about.kind.makes_edits else self.data_title

    @property
    def editor_title(self) -> str:
        title = self.selection.editor_title
        if recipe := self.protocol.get("recipe"):
            network = str(self.protocol["editor"])
            title += f" ({recipe}, {network[:4]})"
        return title

    @property
    def data_title(self) -> str:
        """The `variant` in words."""
        about = self.about
        spec = self.selection
        parts = [f"{about.family} (starter pack)" if about.starter else about.family]
        if about.shots:
            parts.append(f"{about.shots}-shot")
        if stride := self.protocol.get("stride"):
            parts.append(f"stride {stride:,}")
        if spec.limit:
            parts.append(f"first {spec.limit:,}")
        if spec.sample:
            seed = "" if spec.seed == TaskSpec.seed else f" (seed {spec.seed})"
            parts.append(f"random {spec.sample:,}{seed}")
        return ", ".join(parts)


def stored_run(description: dict[str, Any], key: str = "") -> Run:
    """From a file of any version. Without a key, it gets the one that follows from it."""
    about = description["about"]
    model = description["contestant"]
    # The first release had these three only within its wording.
    flags = {"fast": about["source"].endswith(FAST), "unreviewed": about["source"].endswith(UNREVIEWED)}
    target = {"newest_target": model["edits"][-1].rpartition("→ ")[2]} if model.get("edits") else {}
    return typed(description | {"about": flags | about, "contestant": target | model, "key": key}, Run)
