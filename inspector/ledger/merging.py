"""Telling when a checkpoint is one that the ledger knows: opened again, moved, or from another computer."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from inspector.ledger.checkpoints import Checkpoint, changing, last_part, stored, unused
from inspector.ledger.path_labels import guess, likeness


def _is_earlier_place(old: Checkpoint, new: Checkpoint) -> bool:
    """Of the same weights. Runs can share their start, so equal weights alone do not make the same checkpoint."""
    moved = old.here and Path(old.name).is_absolute() and not Path(old.name).exists()
    alike = likeness(old.name, new.name) > 0 and guess(old.name).seed == guess(new.name).seed
    if moved:
        return alike or (last_part(old.name) == last_part(new.name) and 0 not in (old.exposure, guess(old.name).step))
    return not old.here and (old.run == new.run or (alike and old.cohort == new.cohort))


def recognise(name: str, identity: str) -> bool:
    """Tie a listed checkpoint to the weights just opened under its name. Returns whether they replace others."""
    if not any(row.here and row.name == name and row.identity != identity for row in stored()):
        return False  # without a write, which may not be allowed
    with changing() as rows:
        listed = next((row for row in rows if row.here and row.name == name), None)
        if listed is None or listed.identity == identity:
            return False
        rows.remove(listed)
        new = listed
        if listed.identity:
            # Nothing says which seed and age the new weights have.
            rows.append(replace(listed, here=False))
            new = Checkpoint(0, name, f"{listed.run}, new weights", listed.recipe, cohort=listed.cohort)
            new = replace(new, **next((row.of_run for row in rows if row.run == new.run), {}))
        earlier = [row for row in rows if row.identity == identity and _is_earlier_place(row, new)]
        if earlier:
            old = max(earlier, key=lambda row: (row.run == new.run, likeness(row.name, name)))
            rows.remove(old)
            if old.exposure != 0 and guess(old.name).step != 0:
                rows[:] = [
                    replace(row, **old.of_run) if row.run == new.run and not row.identity else row for row in rows
                ]
            new = old
        rows.append(replace(new, name=name, identity=identity, here=True))
    return bool(listed.identity)


class Merged(NamedTuple):
    added: int
    differing: int  # checkpoints that are labelled otherwise here, and stay so
    joined: list[str]  # recipes here that gained runs


def _by_run(rows: Iterable[Checkpoint]) -> dict[str, list[Checkpoint]]:
    runs = defaultdict(list)
    for row in rows:
        runs[row.run].append(row)
    return runs


def _recipe(other: Checkpoint, here: Sequence[Checkpoint]) -> str:
    """A recipe goes by its name, unless that was only read from a path and another recipe's path is more like it."""
    if not f"/{'/'.join(guess(other.name).recipe)}".endswith(f"/{other.recipe}"):
        return other.recipe
    fit = {row.recipe: likeness(row.name, other.name) for row in here if row.cohort == other.cohort}
    best = max(fit, key=fit.__getitem__, default=other.recipe)
    return best if fit.get(best, 0) > max(fit.get(other.recipe, 0), 1) else other.recipe


def _is_same_run(own: Sequence[Checkpoint], others: Sequence[Checkpoint]) -> bool:
    known = {row.identity for row in own if row.identity}
    brought = {other.identity for other in others if other.identity}
    if brought <= known and any(other.exposure != 0 for other in others):
        return True  # whatever it has been called since
    by_age = {row.exposure: row.identity for row in own if row.identity and row.exposure is not None}
    if any(other.exposure in by_age and by_age[other.exposure] != other.identity for other in others):
        return False
    here = own[0]
    there = others[0]
    alike = (here.recipe, here.seed, here.cohort) == (there.recipe, there.seed, there.cohort)
    return alike and (here.run == there.run or bool(known & brought))


def _twin(other: Checkpoint, unopened: Iterable[Checkpoint]) -> Checkpoint | None:
    """A folder here that has the same name and age, and whose weights are not known yet."""
    for row in unopened:
        if row.exposure == other.exposure and last_part(row.name) == last_part(other.name):
            return row
    return None


def merge(others: Iterable[Checkpoint]) -> Merged:
    """Take in another ledger's checkpoints."""
    added = 0
    differing = 0
    joined = set()
    with changing() as rows:
        here = _by_run(rows)
        firsts = [run[0] for run in here.values()]
        for name, their_run in _by_run(others).items():
            recipe = _recipe(their_run[0], firsts)
            their_labels: dict[str, Any] = their_run[0].of_run | {"recipe": recipe}
            brought = [replace(other, id=0, **their_labels) for other in their_run]
            same = [run for run in here.values() if _is_same_run(run, brought)]
            own = max(same, key=lambda run: run[0].of_run == their_labels, default=[])
            if own:
                labels = own[0].of_run
            else:
                labels = their_labels | {"run": unused(name, {row.run for row in rows})}
                if any((first.recipe, first.cohort) == (recipe, labels["cohort"]) for first in firsts):
                    joined.add(recipe)
            for other in brought:
                if known := [row for row in own if row.identity == other.identity]:
                    differing += all(row.labels[1:] != other.labels[1:] for row in known)
                    continue
                unopened = (row for row in own if not row.identity and row in rows)
                if twin := _twin(other, unopened):
                    rows.remove(twin)
                    rows.append(replace(twin, identity=other.identity))
                else:
                    rows.append(replace(other, **labels))
                added += 1
    return Merged(added, differing, sorted(joined))
