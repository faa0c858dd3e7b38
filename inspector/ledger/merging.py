"""Telling when a checkpoint is one that the ledger knows: opened again, moved, or from another computer."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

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
    if not any(each.here and each.name == name and each.identity != identity for each in stored()):
        return False  # without a write, which may not be allowed
    with changing() as rows:
        listed = next((each for each in rows if each.here and each.name == name), None)
        if listed is None or listed.identity == identity:
            return False
        rows.remove(listed)
        new = listed
        if listed.identity:
            # Nothing says which seed and age the new weights have.
            rows.append(replace(listed, here=False))
            new = Checkpoint(0, name, f"{listed.run}, new weights", listed.recipe, cohort=listed.cohort)
            new = replace(new, **next((each.of_run for each in rows if each.run == new.run), {}))
        earlier = [each for each in rows if each.identity == identity and _is_earlier_place(each, new)]
        if earlier:
            rows.remove(old := max(earlier, key=lambda each: (each.run == new.run, likeness(each.name, name))))
            if old.exposure != 0 and guess(old.name).step != 0:
                rows[:] = [
                    replace(each, **old.of_run) if each.run == new.run and not each.identity else each for each in rows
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
    for each in rows:
        runs[each.run].append(each)
    return runs


def _recipe(other: Checkpoint, here: Sequence[Checkpoint]) -> str:
    """A recipe goes by its name, unless that was only read from a path and another recipe's path is more like it."""
    if not f"/{'/'.join(guess(other.name).recipe)}".endswith(f"/{other.recipe}"):
        return other.recipe
    fit = {each.recipe: likeness(each.name, other.name) for each in here if each.cohort == other.cohort}
    best = max(fit, key=fit.__getitem__, default=other.recipe)
    return best if fit.get(best, 0) > max(fit.get(other.recipe, 0), 1) else other.recipe


def _is_same_run(own: Sequence[Checkpoint], others: Sequence[Checkpoint]) -> bool:
    weights, brought = ({each.identity for each in run if each.identity} for run in (own, others))
    if brought <= weights and any(each.exposure != 0 for each in others):
        return True  # whatever it has been called since
    ages = {each.exposure: each.identity for each in own if each.identity and each.exposure is not None}
    if any(
        ages.get(each.exposure or 0, each.identity) != each.identity for each in others if each.exposure is not None
    ):
        return False
    alike = own[0].of_run | {"run": ""} == others[0].of_run | {"run": ""}
    return alike and (own[0].run == others[0].run or bool(weights & brought))


def merge(others: Iterable[Checkpoint]) -> Merged:
    """Take in another ledger's checkpoints."""
    added, differing, joined = 0, 0, set()
    with changing() as rows:
        here = _by_run(rows)
        firsts = [run[0] for run in here.values()]
        for name, brought in _by_run(others).items():
            recipe = _recipe(brought[0], firsts)
            brought = [
                replace(
                    brought[0],
                    id=0,
                    recipe=recipe,
                    name=each.name,
                    exposure=each.exposure,
                    identity=each.identity,
                    here=each.here,
                )
                for each in brought
            ]
            own = max(
                (run for run in here.values() if _is_same_run(run, brought)),
                key=lambda run: run[0].of_run == brought[0].of_run,
                default=[],
            )
            labels = own[0].of_run if own else brought[0].of_run | {"run": unused(name, {each.run for each in rows})}
            joined |= {
                each.recipe for each in firsts if not own and (each.recipe, each.cohort) == (recipe, labels["cohort"])
            }
            for other in brought:
                if known := [each for each in own if each.identity == other.identity]:
                    differing += all(each.labels[1:] != other.labels[1:] for each in known)
                    continue
                unopened = (
                    each for each in own if not each.identity and each in rows and each.exposure == other.exposure
                )
                if waiting := next((each for each in unopened if last_part(each.name) == last_part(other.name)), None):
                    rows.remove(waiting)
                rows.append(replace(waiting, identity=other.identity) if waiting else replace(other, **labels))
                added += 1
    return Merged(added, differing, sorted(joined))
