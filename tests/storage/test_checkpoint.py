"""A job over many facts that is stopped goes on from its last whole fact."""

import numpy as np
import pytest

from inspector import Fact, InspectorError
from inspector.editing import apply
from tests import tiny

FACTS = [
    Fact(f"So {name} is in", target, name)
    for name, target in zip(["France", "Paris", "Rome", "New York"], ["Asia", "golf", "Paris", "France"], strict=True)
]


class StoppedError(Exception):
    pass


def stop_at(lm, words):
    def watch(progress):
        if words in progress.message:
            raise StoppedError

    lm.on_progress = watch


def watched(lm):
    messages = []
    lm.on_progress = lambda progress: messages.append(progress.message)
    return messages


@pytest.mark.parametrize("method", ["memit", "rome", "ft"])
def test_many_facts_go_on_and_give_the_same_weights(method, home):
    settings = {"method": method, "steps": 2, "keep_harmful": True}
    expected = tiny.inspector().edit_many(FACTS, **settings)
    stop_at(first := tiny.inspector(), "Fact 3 of 4")
    with pytest.raises(StoppedError):
        first.edit_many(FACTS, **settings)
    assert not first.edits
    messages = watched(second := tiny.inspector())
    result = second.edit_many(FACTS, **settings)
    assert {message[:6] for message in messages if message.startswith("Fact")} == {"Fact 3", "Fact 4"}
    assert (result.resumed, result.edit.digest) == (2, expected.edit.digest)
    second.undo()
    assert second.edit_many(FACTS, **settings).resumed == 0


@pytest.mark.parametrize("change", [{"steps": 3}, {"layer": 1}, {"facts": FACTS[::-1]}, {"statistics": "none"}])
def test_other_work_does_not_go_on_from_it(lm, change):
    asked = {"facts": FACTS, "steps": 2, "keep_harmful": True}
    stop_at(lm, "Fact 3 of 4")
    with pytest.raises(StoppedError):
        lm.edit_many(**asked)
    lm.on_progress = None
    assert lm.edit_many(**asked | change).resumed == 0


def test_an_edit_that_was_refused_as_harmful_is_not_learnt_again(lm, monkeypatch):
    monkeypatch.setattr(apply, "HARMFUL_BROAD", -1)
    with pytest.raises(InspectorError, match="not applied"):
        lm.edit_many(FACTS, steps=2)
    assert lm.edit_many(FACTS, steps=2, keep_harmful=True).resumed == 4


def test_a_sweep_goes_on(lm):
    expected = lm.sweep(FACTS[:2], layers=[1])
    stop_at(lm, "Fact 2 of 2, layer")
    with pytest.raises(StoppedError):
        lm.sweep(FACTS[:2], layers=[1])
    messages = watched(lm)
    result = lm.sweep(FACTS[:2], layers=[1])
    assert not any(message.startswith("Fact 1") for message in messages)
    for name, grid in expected.grids.items():
        np.testing.assert_array_equal(result.grids[name], grid)
