"""A job keeps its own weights between the steps of others, and leaves the live ones as they were however it ends."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
import pytest
import torch

from inspector import Decoding, Fact, TraceSettings, editor, requests
from inspector.editing.edit import Edit
from inspector.editing.interventions import MatrixUpdate
from inspector.editing.methods.editor import Editor
from inspector.jobs import Progress
from tests import tiny
from tests.support.editing import FACT, edit, hooked_modules
from tests.support.toy_editor import AddedVector

ROME = editor("rome", layer=2, steps=3, statistics="none")
EDITING = requests.EditRequest(fact=Fact("So France is in", "Asia", "France"), editor=ROME, keep_harmful=True)


@pytest.fixture
def edited(lm, toy_editor):
    """With a matrix update and a hook."""
    edit(lm, "golf", steps=4, statistics="none")
    lm.edit(FACT, method="nudge", settings={"strength": 20})
    return lm


def live_state(lm):
    """Equal only if the same tensors and hooks are in force."""
    addresses = [parameter.data_ptr() for parameter in lm.model.network.parameters()]
    logits = lm.model.network(torch.tensor([[5, 6, 7]])).logits
    return lm.edits, addresses, hooked_modules(lm), logits.tolist(), torch.is_grad_enabled()


def queries(lm):
    """Traces and generations, on the original, on either edit alone and on both."""
    first, second = (made.digest for made in lm.edits)
    about = {"prompt": "So New York is in", "subject": "New York"}
    found = []
    for edits in (), (first,), (second,), (first, second):
        found.append(requests.TraceRequest(**about, answer="golf", settings=TraceSettings(samples=2), edits=edits))
        found.append(requests.GenerateRequest(**about, decoding=Decoding(12), edits=edits))
    return found


def comparable(result):
    return result if isinstance(result, str) else result.grids["hidden"].probability.tobytes()


def interleaved(jobs, after_each_round):
    """One step of each job in turn, until all have ended."""
    results = {}
    while len(results) < len(jobs):
        for job in jobs:
            if job not in results:
                try:
                    next(job)
                except StopIteration as end:
                    results[job] = end.value.result
        after_each_round()
    return [results[job] for job in jobs]


@pytest.mark.parametrize("ending", ["cancelled", "failed"])
def test_jobs_on_different_weights_are_not_disturbed_by_edits_that_end_early(edited, ending):
    alone = [comparable(edited.run(request)) for request in queries(edited)]
    assert len(set(alone[::2])) == 4
    before = live_state(edited)
    steps_to_take = iter(range(1, 1000, 2))

    def start_an_edit_and_end_it():
        job = edited.engine.run(EDITING)
        steps = next(steps_to_take)
        assert len(list(islice(job, steps))) == steps
        assert live_state(edited) == before
        if ending == "cancelled":
            job.close()
        else:
            with pytest.raises(ZeroDivisionError):
                job.throw(ZeroDivisionError())
        assert live_state(edited) == before

    jobs = [edited.engine.run(request) for request in queries(edited)]
    assert list(map(comparable, interleaved(jobs, start_an_edit_and_end_it))) == alone
    assert next(steps_to_take) > 20


def test_a_job_keeps_its_weights_while_the_stack_changes(edited):
    request = requests.GenerateRequest(prompt=tiny.PROMPT, decoding=Decoding(12))
    expected = edited.run(request)
    changes = iter([edited.undo, edited.undo, lambda: edited.run(EDITING), edited.undo])
    assert interleaved([edited.engine.run(request)], lambda: next(changes, list)()) == [expected]
    assert not tiny.changed(edited.model, tiny.network().state_dict())
    assert not hooked_modules(edited)
    assert edited.run(request) != expected


@dataclass(frozen=True, kw_only=True)
class Failing(Editor):
    """It fails in a step that has trial weights in force."""

    name = "failing"
    title = "Failing"

    def write(self, base, fact):
        update = MatrixUpdate(2, np.ones((48, 1), "f"), np.ones((1, 192), "f"))
        trial = base.plus(Edit((), self.name, (update, AddedVector(0, np.ones(48, "f")))))

        def steps():
            yield Progress("Trying")
            raise ZeroDivisionError

        return trial.run(steps())


@pytest.mark.parametrize("showing_edited", [True, False])
def test_an_editor_that_fails_on_trial_weights_changes_nothing(edited, showing_edited):
    edited.stack.show(showing_edited)
    before = live_state(edited)
    with pytest.raises(ZeroDivisionError):
        list(edited.engine.run(requests.EditRequest(fact=FACT, editor=Failing())))
    assert live_state(edited) == before
