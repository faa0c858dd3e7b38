"""The example facts in resources/examples.json."""

import json
from dataclasses import dataclass
from functools import cache

from inspector.models.info import ModelInfo
from inspector.storage.paths import resource


@dataclass(frozen=True)
class Example:
    prompt: str
    subject: str
    new_answer: str  # a suggestion for an edit
    answer: str = ""
    topic: str = ""
    opens: tuple[tuple[str, int, int], ...] = ()  # shapes of the models on which its picture was found clearest


@cache
def examples() -> tuple[Example, ...]:
    found = []
    for record in json.loads(resource("examples.json").read_bytes())["examples"]:
        shapes = tuple(map(tuple, record.pop("opens", ())))
        found.append(Example(**record, opens=shapes))
    return tuple(found)


def opening_example(model: ModelInfo) -> Example:
    return next((example for example in examples() if model.shape in example.opens), examples()[0])
