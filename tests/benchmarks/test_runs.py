"""A run is told from others by its description, never by its wording."""

from dataclasses import replace

import pytest

from inspector.benchmarks.comparisons import panels
from inspector.benchmarks.runs import SKIPPED, Run, stored_run
from inspector.benchmarks.spec import TaskSpec
from inspector.engine.requests.benchmarks import BenchQueueRequest, QueuedModel
from inspector.storage.serialization import plain
from tests.support import made_up
from tests.support.editing import FACT

RESULT = made_up.result("weights", "pairs", 5)
RUN = RESULT.run


def changed(**fields):
    return replace(RUN, key="", **fields)


def test_wording_is_no_part_of_a_key():
    reworded = changed(
        about=replace(RUN.about, family="Minimalpaare", notes=("Read as Latin-1.",)),
        protocol=RUN.protocol | {SKIPPED: "Rows skipped: 0."},
    )
    assert reworded.title != RUN.title
    assert reworded.key == RUN.key


@pytest.mark.parametrize(
    "fields",
    [
        {"selection": replace(RUN.selection, seed=2)},
        {"selection": replace(RUN.selection, limit=3)},
        {"about": replace(RUN.about, shots=1)},
        {"about": replace(RUN.about, source="other.csv")},
        {"data_digest": "other"},
        {"protocol": RUN.protocol | {"version": 2}},
        {"contestant": replace(RUN.contestant, edit_digests=("edit",))},
    ],
)
def test_all_else_is(fields):
    assert changed(**fields).key != RUN.key


def test_charts_go_by_what_was_scored_not_by_their_title(monkeypatch):
    monkeypatch.setattr(Run, "title", "The same")
    fewer = replace(RESULT, run=changed(selection=replace(RUN.selection, limit=3)))
    other_model = made_up.result("other", "pairs", 7)
    assert sorted(len(panel.bars) for panel in panels([RESULT, fewer, other_model], {})) == [1, 2]


@pytest.mark.parametrize(
    ("source", "flags"),
    [("blimp, fast_eval", (True, False)), ("mix 0a1b, not reviewed", (False, True)), ("blimp", (False, False))],
)
def test_what_the_first_release_had_only_in_words_is_read_from_them(source, flags):
    description = plain(made_up.result("weights", "pairs", 5, source=source, edits=("Rome is in → Asia",)).run)
    del description["about"]["fast"], description["about"]["unreviewed"], description["contestant"]["newest_target"]
    run = stored_run(description, "old key")
    assert (run.about.fast, run.about.unreviewed) == flags
    assert (run.key, run.contestant.label) == ("old key", "models/weights + 1 edit (Asia)")


def test_a_queue_keeps_the_edits_that_it_began_with(lm):
    lm.edit(FACT, method="ft", keep_harmful=True)
    digests = lm.stack.live.digests
    queue = BenchQueueRequest(models=(QueuedModel(variants=((), digests)),), specs=(TaskSpec("pairs", limit=2),))
    job = lm.engine.run(queue)
    steps = [next(job)]
    lm.stack.arrange([], afresh=True)
    steps += job
    assert not [step.warning for step in steps if step.warning]
    scored = [step.partial.run.contestant for step in steps if step.partial and not step.partial.partial]
    assert [(model.edit_digests, model.newest_target) for model in scored] == [((), ""), (digests, FACT.target)]
