"""The models that the picker suggests."""

from dataclasses import dataclass
from pathlib import PurePath

from inspector.formatting import format_bytes, format_count
from inspector.storage.paths import user_path


@dataclass(frozen=True)
class Suggestion:
    hub_id: str
    parameters: float
    download_bytes: float

    @property
    def label(self) -> str:
        return self.hub_id.partition("/")[2]

    @property
    def size(self) -> str:
        return f"{format_count(self.parameters)} parameters, {format_bytes(self.download_bytes)}"


SUGGESTIONS = (
    Suggestion("distilbert/distilgpt2", 82e6, 353e6),
    Suggestion("openai-community/gpt2", 124e6, 548e6),
    Suggestion("openai-community/gpt2-medium", 355e6, 1.52e9),
    Suggestion("openai-community/gpt2-large", 774e6, 3.25e9),
    Suggestion("openai-community/gpt2-xl", 1.558e9, 6.43e9),
    Suggestion("EleutherAI/pythia-160m", 162e6, 375e6),
    Suggestion("HuggingFaceTB/SmolLM2-135M", 135e6, 269e6),
    Suggestion("HuggingFaceTB/SmolLM2-360M", 362e6, 724e6),
)


def split_revision(name: str) -> tuple[str, str | None]:
    """A hub id may end in @ and a branch, tag or commit."""
    hub_id, _, revision = name.partition("@")
    return hub_id, revision or None


def full_id(name: str) -> str:
    """The hub id behind a suggestion's short name; any other name as it is."""
    short = split_revision(name)[0]
    for suggestion in SUGGESTIONS:
        if suggestion.label.lower() == short.lower():
            return suggestion.hub_id + name.removeprefix(short)
    return name


def canonical_name(name: str) -> str:
    """The name under which a model's results are kept: a folder's full path, or a hub id."""
    path = user_path(name)
    return str(path.resolve()) if (path / "config.json").is_file() else full_id(name)


def short_name(name: str) -> str:
    return next((model.label for model in SUGGESTIONS if model.hub_id == name), name)


def display_name(name: str) -> str:
    """Short enough for a chart. A folder keeps its parent, since checkpoints' own names say little."""
    return "/".join(PurePath(short_name(name)).parts[-2:])
