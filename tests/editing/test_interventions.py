"""Interventions that change no matrix, against an ordinary hook on an untouched twin."""

import json
import math
from dataclasses import dataclass

import numpy as np
import pytest
import safetensors.numpy
import torch
from safetensors import safe_open

from inspector import Fact, InspectorError
from inspector.editing.edit import Edit
from inspector.editing.interventions import Hook, Intervention
from tests import oracles, tiny
from tests.support.editing import FACT, edit, greedy_text, hooked_modules, plain_twin
from tests.support.passes import use_plain_passes
from tests.support.tracing import assert_equals_plain_hooks

pytestmark = pytest.mark.usefixtures("toy_editor")


@dataclass(frozen=True, eq=False)
class AddedNeuron(Intervention):
    """Unlike the toy editor's vector, it depends on the token, so it shows when a pass gives it the wrong one."""

    kind = "added_neuron"
    key: np.ndarray
    value: np.ndarray
    gain: float

    def change(self, keys, output):
        return output + self.gain * (keys @ torch.tensor(self.key)).tanh()[..., None] * torch.tensor(self.value)

    def hooks(self, model):
        return [Hook(model.mlp_out(self.layer), self.change)]


def add_neuron(lm, layer, seed=0):
    random = np.random.RandomState(seed)
    key_width = lm.model.mlp_out(layer).weight.numel() // lm.info.width
    neuron = AddedNeuron(layer, random.randn(key_width).astype("f"), random.randn(lm.info.width).astype("f"), 2.0)
    lm.stack.push(Edit((Fact(tiny.PROMPT, " golf", tiny.SUBJECT),), "neuron", (neuron,)))
    return neuron


def with_neurons(network, *neurons):
    for neuron in neurons:
        projection = oracles.site(network, "projection", neuron.layer)
        projection.register_forward_hook(lambda _, inputs, output, neuron=neuron: neuron.change(inputs[0], output))
    return network


def logits(network):
    return network(torch.tensor([tiny.tokenizer().encode(tiny.PROMPT)])).logits


def test_they_stack_with_each_other_and_with_matrix_updates(lm):
    neuron = add_neuron(lm, layer=1)
    nudge = lm.edit(FACT, method="nudge")
    rome = edit(lm, "Rome", steps=4)
    twin = with_neurons(plain_twin(lm), neuron)
    twin.transformer.h[3].mlp.c_proj.bias += torch.tensor(nudge.edit.interventions[0].vector)
    prompt = lm.model.tokenizer.encode(tiny.PROMPT)
    expected = math.exp(oracles.log_probabilities(twin, prompt, lm.model.tokenizer.encode(" Rome")).sum())
    assert rome.p_target_before < rome.p_target_after == pytest.approx(expected, rel=1e-3)
    assert rome.before == nudge.after != nudge.before
    (pair,) = lm.compare(tiny.PROMPT, 20)
    assert pair.before == greedy_text(lm, tiny.network(), prompt)
    assert pair.after == rome.after == lm.generate(tiny.PROMPT, 20) == greedy_text(lm, twin, prompt)


def test_undo_switching_and_the_original_are_bit_exact(lm):
    weights = tiny.weights(lm.model)
    original = logits(lm.model.network)
    add_neuron(lm, layer=1)
    with_first = logits(lm.model.network)
    second = lm.edit(FACT, method="nudge").edit
    with_both = logits(lm.model.network)
    assert not tiny.changed(lm.model, weights)
    assert not torch.equal(original, with_first)
    assert not torch.equal(with_first, with_both)

    with lm.original():
        assert torch.equal(logits(lm.model.network), original)
    for step, expected in (
        (lambda: lm.switch(second, False), with_first),
        (lambda: lm.switch(second, True), with_both),
        (lm.undo, with_first),
        (lm.redo, with_both),
        (lm.undo, with_first),
        (lm.undo, original),
    ):
        step()
        assert torch.equal(logits(lm.model.network), expected)
    assert not hooked_modules(lm)


@pytest.mark.parametrize("family", ["gpt2", "llama", "opt"])  # OPT's MLP is no more than its projection
@pytest.mark.parametrize("plain", [False, True])
def test_a_trace_goes_through_them(family, plain):
    lm = tiny.inspector(family)
    if plain:
        use_plain_passes(lm.model)
    neurons = add_neuron(lm, layer=1), add_neuron(lm, layer=3, seed=1)
    difference = lm.trace_edits("So New York is in", "New York", "Rome or", samples=2, window=2)
    assert difference.after.p_clean != pytest.approx(difference.before.p_clean, rel=0.01, abs=0)
    assert_equals_plain_hooks(difference.after, with_neurons(tiny.network(family), *neurons))


def test_they_are_saved_and_loaded_beside_matrix_updates(lm, tmp_path):
    neuron = add_neuron(lm, layer=1)
    edit(lm, steps=1)
    lm.edit_many([FACT, Fact("So France is in", "Asia", "France")], method="nudge", keep_harmful=True)
    lm.save_edits(tmp_path / "edits")
    fresh = tiny.inspector()
    fresh.load_edits(tmp_path / "edits")
    assert [len(loaded.interventions) for loaded in fresh.edits] == [1, 1, 2]
    assert [loaded.digest for loaded in fresh.edits] == [made.digest for made in lm.edits]
    assert fresh.edits[0].interventions[0].gain == neuron.gain
    assert torch.equal(logits(fresh.model.network), logits(lm.model.network))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kind": "unheard_of"}, "of the kind “unheard_of”, which needs a newer"),
        ({"layer": 9}, "layer 9"),
        ({"layer": "1"}, "damaged"),
        ({"colour": "red"}, "damaged"),
    ],
)
def test_one_that_cannot_be_applied_is_refused(lm, tmp_path, change, message):
    path = tmp_path / "edits"
    add_neuron(lm, layer=1)
    lm.save_edits(path)
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
    (record,) = json.loads(metadata["edits"])
    record["interventions"][0] |= change
    safetensors.numpy.save_file(safetensors.numpy.load_file(path), path, metadata | {"edits": json.dumps([record])})
    fresh = tiny.inspector()
    with pytest.raises(InspectorError, match=message):
        fresh.load_edits(path)
    assert not fresh.edits
    assert not hooked_modules(fresh)


def test_export_names_the_edit_that_is_no_change_of_weights(lm, tmp_path):
    edit(lm, steps=1)
    nudge = lm.edit(FACT, method="nudge").edit
    place = tmp_path / "exports"
    place.mkdir()
    with pytest.raises(InspectorError, match=r"→ golf” cannot be exported.*“added_vector”.*Switch it off"):
        lm.export(place / "model")
    assert not list(place.iterdir())
    lm.switch(nudge, False)
    assert "with 1 edit" in lm.export(place / "model")
