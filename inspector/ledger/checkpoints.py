"""The ledger's checkpoints and their labels. A recipe, a seed and a cohort belong to a whole run."""

import logging
import re
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from decimal import Decimal
from itertools import chain, count
from typing import Any

from inspector.benchmarks.store import database as files
from inspector.errors import InspectorError, require_range
from inspector.storage.serialization import MISSHAPEN, typed

log = logging.getLogger(__name__)

MAIN = "main"
MAX_NUMBER = 2**63 - 1
_UNITS = {"": 1, "K": 10**3, "M": 10**6, "B": 10**9, "T": 10**12}


def parse_words(text: str) -> int | None:
    """An exposure such as 80M, 1.5B or 2,500,000. Nothing is None."""
    bare = re.sub(r"[\s_]|words?$|,(?=\d{3}(?![\d]))", "", text.strip().lower()).upper()
    if not bare:
        return None
    if match := re.fullmatch(r"(\d{1,19}(?:\.\d{1,12})?)([KMBT]?)", bare):
        digits, unit = match.groups()
        ambiguous = "," in text if unit else "." in bare  # a decimal comma, or a point between thousands
        exposure = Decimal(digits) * _UNITS[unit]
        if not ambiguous and exposure % 1 == 0:
            return int(exposure)
    raise InspectorError(f"“{text}” is not a number of words. Write it as 80M, 1.5B or 2500000.")


def words(exposure: int | None) -> str:
    """Exactly, so that two different ages never look the same."""
    if exposure is None:
        return ""
    unit, size = max((pair for pair in _UNITS.items() if pair[1] <= max(exposure, 1)), key=lambda pair: pair[1])
    return f"{exposure / size:g}{unit}" if exposure * 100 % size == 0 else f"{exposure:,}"


def parse_seed(text: str) -> int | None:
    if not re.fullmatch(r"[0-9]{0,19}", text.strip()):
        raise InspectorError(f"A seed is a whole number, not “{text}”.")
    return int(text) if text.strip() else None


@dataclass(frozen=True)
class Checkpoint:
    id: int
    name: str  # a folder, or a hub id with its revision
    run: str
    recipe: str
    seed: int | None = None
    cohort: str = MAIN
    exposure: int | None = None  # in words
    identity: str = ""  # of its weights, once they have been opened; results go by this, not by the name
    here: bool = True  # whether the name still leads to these weights on this computer

    def __post_init__(self) -> None:
        for label in "run", "recipe", "cohort":
            if not isinstance(text := getattr(self, label), str) or not text.strip():
                raise InspectorError(f"The {label} needs a name.")
            object.__setattr__(self, label, " ".join(text.split()))
        for label in "seed", "exposure":
            if (value := getattr(self, label)) is not None:
                require_range(f"The {label}", value, 0, MAX_NUMBER)
                object.__setattr__(self, label, int(value))

    @property
    def labels(self) -> tuple[object, ...]:
        return self.run, self.recipe, self.seed, self.cohort, self.exposure

    @property
    def of_run(self) -> dict[str, Any]:
        return {"run": self.run, "recipe": self.recipe, "seed": self.seed, "cohort": self.cohort}


def _read(database: sqlite3.Connection) -> list[Checkpoint]:
    found = []
    for number, name, run, recipe, seed, cohort, exposure, identity, here in database.execute(
        "SELECT * FROM checkpoints"
    ):
        try:
            found.append(
                Checkpoint(number, typed(name, str), run, recipe, seed, cohort, exposure, identity, bool(here))
            )
        except (InspectorError, *MISSHAPEN):
            log.warning("The ledger's checkpoint %s has damaged labels and is left out. Add its folder again.", number)
    return found


def stored() -> list[Checkpoint]:
    """By cohort, recipe, run and age."""
    if not files.path().exists():
        return []
    with files.transaction() as database:
        found = _read(database)
    return sorted(found, key=lambda row: (row.cohort, row.recipe, row.run, row.exposure is None, row.exposure, row.id))


@contextmanager
def changing() -> Iterator[list[Checkpoint]]:
    """All checkpoints, as a list to change. A new one has the id 0."""
    with files.transaction(write=True) as database:
        rows = _read(database)
        before = set(rows)
        yield rows
        database.executemany("DELETE FROM checkpoints WHERE id = ?", [(row.id,) for row in before - set(rows)])
        database.executemany(
            "INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [(row.id or None, *astuple(row)[1:]) for row in rows if row not in before],
        )


def unused(name: str, taken: Collection[str]) -> str:
    candidates = chain([name], (f"{name} ({number})" for number in count(2)))
    return next(candidate for candidate in candidates if candidate not in taken)


def relabel(ids: Collection[int], **labels: Any) -> None:
    """`run` and `exposure` change these checkpoints. `recipe`, `seed` and `cohort` change the whole of their runs."""
    if unknown := set(labels) - {"run", "recipe", "seed", "cohort", "exposure"}:
        raise InspectorError(f"There is no label “{min(unknown)}”.")
    own = {name: labels.pop(name) for name in ("run", "exposure") if name in labels}
    with changing() as rows:
        changed = {row.id: replace(row, **own) for row in rows if row.id in ids}
        touched_runs = {row.run for row in changed.values()}
        if own.get("exposure") is not None and len(touched_runs) < len(changed):
            raise InspectorError("Checkpoints of one run have different exposures, so set them one at a time.")
        # One that moves to another run takes that run's labels.
        run_labels = {row.run: row.of_run for row in changed.values()}
        run_labels |= {row.run: row.of_run for row in rows if row.id not in ids}
        rows[:] = [changed.get(row.id, row) for row in rows]
        rows[:] = [replace(row, **run_labels[row.run] | labels) if row.run in touched_runs else row for row in rows]


def remove(ids: Collection[int]) -> None:
    """Their results stay."""
    with changing() as rows:
        rows[:] = [row for row in rows if row.id not in ids]


def parts_of(name: str) -> list[str]:
    """Of a path from any system, or of a hub id."""
    return [part for part in re.split(r"[/\\@]", name) if part]


def last_part(name: str) -> str:
    return "".join(parts_of(name)[-1:])
