"""A request is plain data: after a trip through JSON, it gives another engine the same result."""

import dataclasses
import json
import shutil

import pytest

import inspector
from inspector import Decoding, Fact, InspectorError, TaskSpec, TraceSettings, editor, requests
from inspector.engine.requests import KINDS, QueuedModel, Request
from inspector.jobs import finish
from inspector.storage.serialization import plain, typed
from tests import tiny
from tests.support.editing import FACT
from tests.support.results import contents

ABOUT = {"prompt": tiny.PROMPT, "subject": tiny.SUBJECT}
TRACED = ABOUT | {"answer": "New York", "settings": TraceSettings(samples=2, window=2, seed=7)}
FACTS = (FACT, Fact("So France is in", "Asia", "France"))
ROME = editor("rome", layer=1, steps=3, statistics="none")


def train_a_little(lm):
    def stop(progress):
        if isinstance(progress.partial, inspector.Training) and progress.partial.step:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        finish(lm.engine.run(requests.TrainRequest(method="mend", steps=50)), stop)


def saved(lm, folder):
    lm.save_edits(folder / "edits.safetensors")
    lm.remove(lm.edits[0])
    return str(folder / "edits.safetensors")


def known_facts(lm):
    return tuple(dataclasses.replace(fact, target=lm.predict(fact.prompt)[0].answer.text) for fact in FACTS)


# Each is given a model with one edit, and an empty folder. It may prepare them, and returns the request's fields.
EXAMPLES = {
    "analyse_prompt": lambda lm, folder: ABOUT,
    "predict": lambda lm, folder: {"prompt": tiny.PROMPT, "count": 3, "edits": ()},
    "generate": lambda lm, folder: ABOUT | {"decoding": Decoding(8, temperature=0.9, seed=3)},
    "compare": lambda lm, folder: {"prompts": (tiny.PROMPT, "hello"), "subject": (9, 23), "decoding": Decoding(5)},
    "recall": lambda lm, folder: {"facts": FACTS},
    "trace": lambda lm, folder: TRACED,
    "severed": lambda lm, folder: TRACED | {"token": -2},
    "lens": lambda lm, folder: ABOUT | {"answer": lm.trace(tiny.PROMPT, samples=1).answer},
    "heads": lambda lm, folder: TRACED | {"token": -1, "layer": 2},
    "trace_edits": lambda lm, folder: ABOUT | {"new": True, "settings": TraceSettings(samples=2, swap="Rome")},
    "trace_average": lambda lm, folder: {"facts": known_facts(lm), "settings": TraceSettings(samples=2)},
    "fact": lambda lm, folder: ABOUT | {"target": "golf", "probes": FACT.probes[:2]},
    "suggest_probes": lambda lm, folder: {"fact": FACTS[1]},
    "edit": lambda lm, folder: {"fact": FACTS[1], "editor": editor("ft+l", layer=2, steps=2), "keep_harmful": True},
    "edit_many": lambda lm, folder: {"facts": FACTS, "editor": ROME, "keep_harmful": True},
    "report_card": lambda lm, folder: {"digest": lm.edits[0].digest},
    "recheck": lambda lm, folder: {},
    "export": lambda lm, folder: {"folder": str(folder / "exported")},
    "compare_editors": lambda lm, folder: {"fact": FACT, "editors": (ROME, editor("ft", steps=2))},
    "sweep": lambda lm, folder: {"facts": (FACT,), "layers": (1,)},
    "warm_up": lambda lm, folder: {"editor": ROME},
    "train": lambda lm, folder: {"method": "mend", "steps": 2},
    "end_training": lambda lm, folder: train_a_little(lm) or {"method": "mend", "keep": True},
    "open_model": lambda lm, folder: {"model": str(tiny.save(folder / "other", seed=1)), "device": "cpu"},
    "undo": lambda lm, folder: {},
    "redo": lambda lm, folder: lm.undo() and {},
    "remove_edit": lambda lm, folder: {"digest": lm.edits[0].digest},
    "amend_edit": lambda lm, folder: {"digest": lm.edits[0].digest, "on": False, "facts": lm.edits[0].facts},
    "show_edits": lambda lm, folder: {"edited": False},
    "load_edits": lambda lm, folder: {"path": saved(lm, folder)},
    "save_edits": lambda lm, folder: {"path": str(folder / "edits.safetensors")},
    "bench": lambda lm, folder: {"spec": TaskSpec("choices", shots=1, limit=3)},
    "bench_queue": lambda lm, folder: {
        "models": (QueuedModel(variants=((), (lm.edits[0].digest,))),),
        "specs": (TaskSpec("pairs", limit=2),),
    },
}


def through_json(request):
    return typed(json.loads(json.dumps(plain(request), allow_nan=False)), Request)


def edited_model(folder):
    lm = inspector.load(folder, "cpu")
    lm.edit(FACT, method=ROME, keep_harmful=True)
    return lm


def test_every_kind_of_request_has_an_example():
    assert EXAMPLES.keys() == KINDS.keys()


@pytest.mark.parametrize("kind", EXAMPLES)
def test_a_request_gives_the_same_result_after_json(kind, folder, home, tmp_path):
    def outcome(send):
        """On a new engine, with nothing stored from the other run."""
        for place in home, tmp_path / "files":
            shutil.rmtree(place, ignore_errors=True)
            place.mkdir()
        lm = edited_model(folder)
        request = KINDS[kind](**EXAMPLES[kind](lm, tmp_path / "files"))
        assert send(request) == request
        steps = []
        response = finish(lm.engine.run(send(request)), steps.append)
        assert not any(step.warning for step in steps)
        finished = (
            [step.partial for step in steps if step.partial and step.fraction == 1] if kind == "bench_queue" else []
        )
        files = sorted(path.name for path in (tmp_path / "files").rglob("*"))
        return contents([response, finished, files, lm.edits, lm.predict(tiny.PROMPT)])

    assert outcome(through_json) == outcome(lambda request: request)


def test_the_comparison_of_results_sees_a_changed_seed(lm):
    one, again, other = (contents(lm.trace(tiny.PROMPT, samples=2, seed=seed).grids) for seed in (1, 1, 2))
    assert one == again != other


def test_a_results_request_makes_it_again_after_the_edits_have_changed(folder):
    lm = edited_model(folder)
    traced = lm.trace(tiny.PROMPT, samples=2)
    lm.undo()
    assert contents(lm.trace(tiny.PROMPT, samples=2).grids) != contents(traced.grids)
    assert contents(lm.run(through_json(traced.provenance.request))) == contents(traced)


def test_a_request_for_edits_that_are_not_here_is_refused(folder):
    request = edited_model(folder).trace(tiny.PROMPT, samples=1).provenance.request
    with pytest.raises(InspectorError, match="edits that are not loaded here"):
        inspector.load(folder, "cpu").run(through_json(request))
