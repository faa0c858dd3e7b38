from dataclasses import replace

import inspector
from inspector import PromptFormat, TraceSettings
from inspector.workspace import files, from_results
from tests import tiny


def test_a_trace_is_reused_only_with_the_same_weights_setup_format_and_settings(lm):
    trace = lm.trace(tiny.PROMPT, samples=1)
    weights = trace.provenance.weights
    asked = {"weights": weights, "prompt": trace.prompt, "answer": trace.answer, "settings": trace.settings}
    changes = [
        {},
        {"weights": replace(weights, identity="other")},
        {"weights": replace(weights, setup="other")},
        {"weights": replace(weights, precision="bf16")},
        {"weights": replace(weights, edits=("digest",))},
        {"prompt": replace(trace.prompt, format=PromptFormat(prefix="Q: "))},
        {"answer": "other"},
        {"settings": TraceSettings(seed=5)},
    ]
    keys = [from_results.trace_key(**asked | change) for change in changes]
    assert len(set(keys)) == len(changes)
    assert from_results.trace_key(**asked | {"weights": replace(weights, model="moved")}) == keys[0]


def test_a_saved_trace_knows_what_made_it_and_can_be_looked_into(lm, tmp_path):
    edit = from_results.of_edit(lm.edit(tiny.PROMPT, "golf", keep_harmful=True))
    trace = lm.trace(tiny.PROMPT, samples=2)
    files.write(tmp_path / "work.lmspace", [edit, from_results.of_trace("key", trace)])
    saved = inspector.read_workspace(tmp_path / "work.lmspace").entries["key"].trace
    assert saved.provenance == trace.provenance
    assert saved.provenance.weights.edits == (lm.edits[0].digest,)
    assert (lm.severed(saved).paths["mlp"].effect == lm.severed(trace).paths["mlp"].effect).all()
