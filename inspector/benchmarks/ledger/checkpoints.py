"""The ledger's checkpoints and their labels. A recipe, a seed and a cohort belong to a whole run."""

import re
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from decimal import Decimal
from itertools import count
from typing import Any

from inspector.benchmarks import database as files
from inspector.errors import InspectorError, require_range

MAIN = "main"
MAX_NUMBER = 2**63 - 1
_UNITS = {"": 1, "K": 10**3, "M": 10**6, "B": 10**9, "T": 10**12}


def parse_words(text: str) -> int | None:
    """An exposure such as 80M, 1.5B or 2,500,000. Nothing is None."""
    if not (plain := re.sub(r"[\s_]|words?$|,(?=\d{3}(?![\d]))", "", text.strip().lower()).upper()):
        return None
    match = re.fullmatch(r"(\d{1,19}(?:\.\d{1,12})?)([KMBT]?)", plain)
    ambiguous = match and ("," in text if match[2] else "." in plain)  # a decimal comma, or a point between thousands
    if not match or ambiguous or (words := Decimal(match[1]) * _UNITS[match[2]]) % 1:
        raise InspectorError(f"“{text}” is not a number of words. Write it as 80M, 1.5B or 2500000.")
    return int(words)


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
        for label, value in ("The seed", self.seed), ("The exposure", self.exposure):
            if value is not None:
                require_range(label, value, 0, MAX_NUMBER)
                object.__setattr__(self, label[4:], int(value))

    @property
    def of_run(self) -> dict[str, Any]:
        return {"run": self.run, "recipe": self.recipe, "seed": self.seed, "cohort": self.cohort}


def _read(database: sqlite3.Connection) -> list[Checkpoint]:
    return [Checkpoint(*row[:-1], here=bool(row[-1])) for row in database.execute("SELECT * FROM checkpoints")]  # type: ignore[misc]


def stored() -> list[Checkpoint]:
    """By cohort, recipe, run and age."""
    if not files.path().exists():
        return []
    with files.transaction() as database:
        found = _read(database)
    return sorted(
        found, key=lambda each: (each.cohort, each.recipe, each.run, each.exposure is None, each.exposure, each.id)
    )


@contextmanager
def changing() -> Iterator[list[Checkpoint]]:
    """All checkpoints, as a list to change. A new one has the id 0."""
    with files.transaction(write=True) as database:
        before = _read(database)
        yield (after := list(before))
        kept, old = set(after), set(before)
        database.executemany("DELETE FROM checkpoints WHERE id = ?", [(each.id,) for each in old - kept])
        database.executemany(
            "INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [(each.id or None, *astuple(each)[1:]) for each in after if each not in old],
        )


def unused(name: str, taken: Collection[str]) -> str:
    names = (name + f" ({number})" * (number > 1) for number in count(1))
    return next(each for each in names if each not in taken)


def relabel(ids: Collection[int], **labels: Any) -> None:
    """`run` and `exposure` change these checkpoints. `recipe`, `seed` and `cohort` change the whole of their runs."""
    if unknown := set(labels) - {"run", "recipe", "seed", "cohort", "exposure"}:
        raise InspectorError(f"There is no label “{min(unknown)}”.")
    own = {name: labels.pop(name) for name in ("run", "exposure") if name in labels}
    with changing() as rows:
        changed = {each.id: replace(each, **own) for each in rows if each.id in ids}
        # One that moves to another run takes that run's labels.
        runs = {each.run: each.of_run for each in [*changed.values(), *(each for each in rows if each.id not in ids)]}
        touched = {each.run for each in changed.values()}
        rows[:] = [changed.get(each.id, each) for each in rows]
        rows[:] = [replace(each, **runs[each.run] | labels) if each.run in touched else each for each in rows]


def remove(ids: Collection[int]) -> None:
    """Their results stay."""
    with changing() as rows:
        rows[:] = [each for each in rows if each.id not in ids]


def recognise(name: str, identity: str) -> Checkpoint | None:
    """Tie a listed checkpoint to the weights just opened under its name. Returns it if they have been replaced."""
    with changing() as rows:
        listed = next((each for each in rows if each.here and each.name == name), None)
        if listed is None or listed.identity == identity:
            return None
        rows.remove(listed)
        if listed.identity:
            # Nothing says which seed and age the new weights have.
            rows.append(replace(listed, here=False))
            new = Checkpoint(0, name, f"{listed.run}, new weights", listed.recipe, cohort=listed.cohort)
            new = replace(new, **next((each.of_run for each in rows if each.run == new.run), {}))
        elsewhere = next((each for each in rows if each.identity == identity and not each.here), None)
        if elsewhere:
            rows.remove(elsewhere)
        rows.append(replace(elsewhere or (new if listed.identity else listed), name=name, identity=identity, here=True))
    return listed if listed.identity else None


def merge(others: Iterable[Checkpoint]) -> tuple[int, int]:
    """Take in another ledger's. Returns how many were new, and how many are labelled otherwise here, and stay so."""
    added = differing = 0
    with changing() as rows:
        others, known = list(others), {each.identity: each for each in rows if each.identity}
        runs = {each.run: each.of_run for each in rows}
        # A run that shares weights with one here is that run. Another with the same name is not.
        places = {each.run: known[each.identity].of_run for each in others if _continues(each, known)}
        for other in others:
            if here := known.get(other.identity):
                differing += astuple(here)[3:7] != astuple(other)[3:7]
                continue
            if other.run not in places:
                name = unused(other.run, [run for run, labels in runs.items() if labels != other.of_run | {"run": run}])
                places[other.run] = runs[name] = other.of_run | {"run": name}
            other = replace(other, id=0, **places[other.run])
            waiting = _waiting(rows, other)
            rows[:] = [each for each in rows if each is not waiting]
            rows.append(replace(waiting, identity=other.identity) if waiting else other)
            added += 1
    return added, differing


def _continues(other: Checkpoint, known: dict[str, Checkpoint]) -> bool:
    """Two recipes can start from the same weights, so those say nothing."""
    here = known.get(other.identity)
    return here is not None and (here.run == other.run or here.recipe == other.recipe) and other.exposure != 0


def _waiting(rows: Sequence[Checkpoint], other: Checkpoint) -> Checkpoint | None:
    """The same checkpoint, listed here but never opened."""
    alike = (each for each in rows if not each.identity and (each.run, each.exposure) == (other.run, other.exposure))
    return next((each for each in alike if last_part(each.name) == last_part(other.name)), None)


def parts_of(name: str) -> list[str]:
    """Of a path from any system, or of a hub id."""
    return [part for part in re.split(r"[/\\@]", name) if part]


def last_part(name: str) -> str:
    return "".join(parts_of(name)[-1:])
