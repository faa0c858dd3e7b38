"""Each kind of entry, saved and read again, prints a script that gives its result."""

from dataclasses import replace

import pytest

import inspector
from inspector import Decoding, Fact, InspectorError, TraceSettings, editor, requests
from inspector.workspace import files, from_results
from inspector.workspace.as_python import as_python, source
from inspector.workspace.entries import EntryKind
from tests import tiny
from tests.support.editing import FACT
from tests.support.results import contents
from tests.support.tracing import known_facts
from tests.support.workspaces import run_script

AWKWARD = 'Rome\'s "x" \\ and Rome {is}\nin'
SETTINGS = TraceSettings(samples=2, window=2, seed=7)
TRACED = {"prompt": AWKWARD, "subject": "Rome", "occurrence": 2, "answer": "New York", "settings": SETTINGS}
ROME = editor("rome", layer=1, steps=3, statistics="none")
FACTS = (FACT, Fact("So France is in", "Asia", "France"))


def recorded(record, request):
    def make(lm):
        result = lm.run(request(lm) if callable(request) else request)
        return result, record(result)

    return make


def predicted(lm):
    analysis = lm.run(requests.AnalysePromptRequest(prompt=AWKWARD, subject=(0, 4)))
    return analysis.predictions, from_results.of_prompt(
        analysis.provenance.weights, analysis.prompt, analysis.predictions
    )


# Each is given a model with one edit, and returns a result and its entry.
EXAMPLES = {
    "prompt": predicted,
    "trace": recorded(lambda trace: from_results.of_trace("key", trace), requests.TraceRequest(**TRACED)),
    "severed": recorded(from_results.of_severed, requests.SeveredRequest(**TRACED, token=-2)),
    "lens": recorded(from_results.of_detail, lambda lm: requests.LensRequest.about(lm.trace(tiny.PROMPT, samples=1))),
    "heads": recorded(from_results.of_detail, requests.HeadsRequest(**TRACED, token=-1, layer=2)),
    "difference": recorded(
        lambda difference: from_results.of_difference(difference, "mlp", ("Original", "Edited")),
        requests.TraceEditsRequest(prompt=tiny.PROMPT, new=True, settings=TraceSettings(samples=2, swap="Rome")),
    ),
    "average": recorded(
        lambda average: from_results.of_average(average, ""),
        lambda lm: requests.TraceAverageRequest(facts=tuple(known_facts(lm, 2)), settings=SETTINGS),
    ),
    "edit": recorded(
        from_results.of_edit, requests.EditRequest(fact=FACTS[1], editor=editor("ft+l", steps=2), keep_harmful=True)
    ),
    "batch": recorded(from_results.of_edit, requests.EditManyRequest(facts=FACTS, editor=ROME, keep_harmful=True)),
    "generations": recorded(
        from_results.of_generations,
        requests.CompareRequest(prompts=(AWKWARD,), decoding=Decoding(5, temperature=0.9, seed=3)),
    ),
    "editors": recorded(from_results.of_editor_comparison, requests.CompareEditorsRequest(fact=FACT, editors=(ROME,))),
    "sweep": recorded(
        lambda sweep: from_results.of_sweep(sweep, "A sweep", "mlp"),
        requests.SweepRequest(facts=(FACT,), layers=(1,), editor=ROME),
    ),
}


@pytest.fixture
def lm(folder):
    return inspector.load(folder, "cpu")


def first_edit(lm):
    return from_results.of_edit(lm.edit(FACT, method=ROME, keep_harmful=True))


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_script_of_a_saved_entry_gives_its_result(lm, tmp_path, example):
    edit = first_edit(lm)
    result, entry = EXAMPLES[example](lm)
    files.write(tmp_path / "work.lmspace", [edit, entry])
    entries = files.read_workspace(tmp_path / "work.lmspace").entries
    assert entries[entry.key].request == entry.request
    names = run_script(as_python(entries[entry.key], entries, pytest.fail, "cpu"))
    assert contents(names[entry.request.script[0]]) == contents(result)


def test_every_kind_of_entry_has_an_example(lm):
    first_edit(lm)
    assert {make(lm)[1].kind for make in EXAMPLES.values()} == set(EntryKind)


def test_an_edit_that_no_entry_makes_comes_from_a_file(lm, tmp_path):
    def save_edits(weights):
        assert weights == entry.weights
        lm.save_edits(tmp_path / "edits.safetensors")
        return tmp_path / "edits.safetensors"

    first_edit(lm)
    trace, entry = EXAMPLES["trace"](lm)
    assert contents(run_script(as_python(entry, {}, save_edits, "cpu"))["trace"]) == contents(trace)


def test_defaults_are_left_out():
    request = requests.TraceRequest(prompt="Rome is in", settings=TraceSettings(seed=4))
    assert "".join(source(request).split()) == (
        "inspector.requests.TraceRequest(prompt='Romeisin',settings=inspector.TraceSettings(seed=4),)"
    )


def test_an_entry_without_a_request_is_refused(lm):
    with pytest.raises(InspectorError, match="cannot be copied"):
        as_python(replace(first_edit(lm), request=None), {}, pytest.fail, None)
