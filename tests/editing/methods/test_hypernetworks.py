"""KE and MEND, against plain autograd on untouched twins."""

import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from safetensors import safe_open

from inspector import Fact, InspectorError, Probe
from inspector.editing.edit import Edit
from inspector.editing.methods.hypernetworks import inference, recipes
from inspector.editing.methods.hypernetworks.networks import Plain
from inspector.editing.methods.hypernetworks.recipes import RECIPES, editor_path, stored_training
from inspector.editing.methods.hypernetworks.top_layers import EditBatch, LayerInputs
from inspector.editing.methods.hypernetworks.train_loop import settle
from inspector.facts.fact import tokenize_fact
from inspector.models.runtime.kernels import as_matrix
from inspector.storage.tensors import write_tensors
from tests import tiny
from tests.support.editing import plain_answer, twin_of

PLACES = "Rome", "Asia", "Paris", "golf"
FACTS = [
    Fact(f"So Club {name} is in", PLACES[at % 4], f"Club {name}", probes=(Probe("paraphrase", f"Say Club {name} is"),))
    for at, name in enumerate("ABCDEFGHIJKLMNOPQRSTUVWX")
]


@pytest.fixture(autouse=True)
def small_recipes(monkeypatch):
    for key, recipe in RECIPES.items():
        monkeypatch.setitem(RECIPES, key, replace(recipe, rank=min(recipe.rank, 16), batch=4, steps=6, every=3))


def loss_of(network, tokenized):
    ids = torch.tensor([tokenized.prompt.ids + tokenized.target.ids])
    log_p = network(ids).logits[0, len(tokenized.prompt.ids) - 1 : -1].log_softmax(-1)
    return -log_p[range(len(log_p)), list(tokenized.target.ids)].mean()


@pytest.mark.parametrize("family", [name for name in tiny.VARIANTS if name != "mixtral"])
def test_the_factors_are_the_gradient_and_training_sees_the_edit_that_is_applied(family):
    lm = tiny.inspector(family)
    facts = [tokenize_fact(lm.model.tokenizer, Fact(tiny.PROMPT, target)) for target in ("New York", "golf")]
    plain = Plain(inference.shapes_for(lm.model, RECIPES["mend", "published"])).requires_grad_(False)
    plain.log_steps.fill_(-5)
    updates = inference.updates_by(plain, lm.model, facts[0])
    assert len(updates) >= 6
    for update in updates[:3]:
        twin, module = twin_of(lm, lm.model.projection(*update.site), family)
        module.weight.requires_grad_()
        loss_of(twin, facts[0]).backward()
        expected = -np.exp(-5) * as_matrix(module, module.weight.grad).numpy()
        assert np.allclose(update.left @ update.right, expected, atol=1e-4 * np.abs(expected).max())

    lower = LayerInputs(lm.model, 1)
    edits = [inference.edit_input(lm.model, tokenized) for tokenized in facts]
    batch = EditBatch(lower, [edit.completion for edit in edits], [0, 1])
    changes = plain(*inference.inputs_for(lower, plain.sites, edits))
    log_p = batch.log_distributions(changes).gather(1, batch.targets[:, None])
    for tokenized, values in zip(facts, log_p.split(batch.lengths), strict=True):
        lm.stack.push(Edit((tokenized.fact,), "mend", tuple(inference.updates_by(plain, lm.model, tokenized))))
        assert float(loss_of(lm.model.network, tokenized)) == pytest.approx(-float(values.mean()), abs=1e-3)
        lm.undo()


def test_ke_is_the_papers_formula(lm):
    editor = inference.untrained(lm.model, "ke", RECIPES["ke", "reduced"]).requires_grad_(False)
    for head in editor.heads:
        head[-1].weight.normal_()
    wanted = inference.edit_input(lm.model, tokenize_fact(lm.model.tokenizer, Fact(tiny.PROMPT, "New York")))
    gradients, texts = inference.inputs_for(LayerInputs(lm.model, 1), editor.sites, [wanted])
    site = editor.sites[0]
    alpha, beta, gamma, delta, eta = editor.heads[0](editor.condition(editor.reader(texts[0])[1][0].flatten())).split(
        [192, 192, 48, 48, 1]
    )
    gate, shift = torch.outer(1 + gamma, 192 * alpha.softmax(0)), torch.outer(delta, 192**0.5 * beta.softmax(0))
    expected = -eta.sigmoid() * (gate * (gradients[site].outputs.T @ gradients[site].inputs) + shift)
    change = editor(gradients, texts)[site]
    assert torch.allclose(change.outputs.T @ change.inputs, expected, atol=1e-4 * expected.abs().max())


@pytest.mark.parametrize("method", ["ke", "mend"])
def test_training_beats_the_plain_step_on_records_that_it_never_saw(lm, method, monkeypatch):
    monkeypatch.setitem(
        RECIPES, (method, "reduced"), replace(RECIPES[method, "reduced"], steps=90, every=30, rate=2e-3)
    )
    before = tiny.weights(lm.model)
    training = lm.train(method, FACTS)
    assert (training.records, training.held_out, training.step) == (20, 4, 90)
    assert training.best.loss < 0.95 * training.plain.loss
    assert not tiny.changed(lm.model, before)


@pytest.mark.parametrize(
    ("family", "method", "recipe"),
    [("gpt2", "mend", "published"), ("llama", "ke", "published"), ("gpt_neox", "mend", "reduced")],
)
def test_a_trained_editor_edits_saves_exports_and_undoes(family, method, recipe, tmp_path):
    lm = tiny.inspector(family)
    before = tiny.weights(lm.model)
    with pytest.raises(InspectorError, match="has not been trained"):
        lm.edit(tiny.PROMPT, "golf", method=method)
    lm.train(method, FACTS, recipe=recipe)
    result = lm.edit(tiny.PROMPT, "golf", method=method, keep_harmful=True)
    assert result.p_target_after > result.p_target_before
    assert len(tiny.changed(lm.model, before)) == {"gpt2": 6, "llama": 9, "gpt_neox": 3}[family]
    lm.export(tmp_path / "model")
    assert plain_answer(tmp_path / "model", tiny.PROMPT, 20).rstrip("\ufffd") == result.after
    lm.edit_many(FACTS[:3], method=method, keep_harmful=True)
    lm.save_edits(tmp_path / "edits")
    with safe_open(tmp_path / "edits", "numpy") as file:
        assert file.metadata()["version"] == ("3" if recipe == "published" else "2")
    (fresh := tiny.inspector(family)).load_edits(tmp_path / "edits")
    assert not tiny.changed(fresh.model, tiny.weights(lm.model))
    lm.undo()
    lm.undo()
    assert not tiny.changed(lm.model, before)
    with pytest.raises(InspectorError, match="has not been trained"):
        tiny.inspector(family, seed=1).edit(tiny.PROMPT, "golf", method=method)


def test_a_stopped_training_goes_on_as_it_would_have_and_replaces_nothing(lm):
    def stop(progress):
        if "step 4 " in progress.message:
            raise KeyboardInterrupt

    whole, identity = lm.train("mend", FACTS), lm.info.identity
    weights = safetensors.torch.load_file(editor_path(identity, "mend"))
    with pytest.raises(InspectorError, match="To replace"):
        lm.train("mend", FACTS)
    lm.on_progress = stop
    with pytest.raises(KeyboardInterrupt):
        lm.train("mend", FACTS, afresh=True)
    lm.on_progress = None
    assert (stored_training(identity, "mend"), stored_training(identity, "mend", finished=False).step) == (whole, 5)
    with pytest.raises(InspectorError, match="those records"):
        lm.train("mend", FACTS[1:])
    messages = []
    lm.on_progress = lambda progress: messages.append(progress.message)
    assert lm.train("mend", FACTS, afresh=True).losses == pytest.approx(whole.losses, abs=1e-4)
    assert not any("step 2 " in message for message in messages)
    again = safetensors.torch.load_file(editor_path(identity, "mend"))
    assert all(torch.allclose(again[name], value, atol=1e-3) for name, value in weights.items())
    assert stored_training(identity, "mend", finished=False) is None


def test_an_interrupted_last_write_keeps_the_old_editor_and_the_new_training(lm, monkeypatch):
    def write(path, *content):
        if "unfinished" not in path.name:
            raise KeyboardInterrupt
        write_tensors(path, *content)

    old = lm.train("mend", FACTS)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("inspector.editing.methods.hypernetworks.train_state.write_tensors", write)
        lm.train("mend", FACTS[1:], afresh=True)
    assert stored_training(lm.info.identity, "mend") == old
    assert settle(lm.model, "mend", keep=True).records == old.records - 1
    assert lm.edit(tiny.PROMPT, "golf", method="mend", keep_harmful=True).edit.method == "mend"


def test_a_second_training_is_refused_and_one_that_fails_is_saved(lm):
    def interfere(progress):
        if "step 3 " in progress.message:
            with pytest.raises(InspectorError, match="another window"):
                tiny.inspector("gpt2").train("ke", FACTS[1:], afresh=True)
            raise ZeroDivisionError

    lm.on_progress = interfere
    with pytest.raises(ZeroDivisionError):
        lm.train("ke", [*FACTS, Fact("So Oslo is in", "Asia", "Bergen")])
    stopped = stored_training(lm.info.identity, "ke", finished=False)
    assert (stopped.step, "So Oslo is in" in stopped.summary) == (3, True)
    assert settle(lm.model, "ke", keep=False) is stored_training(lm.info.identity, "ke", finished=False) is None


def test_ke_reads_the_models_own_answer_where_the_true_one_is_unknown(lm):
    words = inference.edit_input(lm.model, tokenize_fact(lm.model.tokenizer, Fact(tiny.PROMPT, "golf"))).words
    assert words == lm.model.tokenizer.encode(
        f"{lm.predict(tiny.PROMPT)[0].answer.text.strip()} >> golf || {tiny.PROMPT}"
    )


def test_they_join_the_comparison_and_the_benchmarks_which_know_what_they_saw(run, lm, tmp_path, monkeypatch):
    assert "mend" not in [trial.method for trial in lm.compare_editors(Fact(tiny.PROMPT, "golf")).attempts]
    output = run("train", "MEND", "--steps", 2, "--json")
    assert (output["steps"], output["records"] + output["held_out"]) == (2, 60)
    assert "MEND (reduced)" in run("editors", tiny.PROMPT, "--target", "golf")
    result = lm.bench("edit-records", method="mend", limit=2, generations=0)
    assert "subjects of 2 of these records" in " ".join(result.notes)
    # So few steps may keep the first weights as the best, so another size makes sure that it is another editor.
    monkeypatch.setitem(recipes.RECIPES, ("mend", "reduced"), replace(recipes.RECIPES["mend", "reduced"], rank=8))
    run("train", "mend", "--steps", 3, "--afresh")
    (other := tmp_path / "other.json").write_text(json.dumps([{"prompt": "So Oslo is in", "target": "Asia"}]))
    assert lm.bench("edit-records", method="mend", limit=2, generations=0).run.key != result.run.key
    assert not any("trained on" in note for note in lm.bench("zsre", other, method="mend", generations=0).notes)
    assert "at least 10 subjects" in run("train", "ke", "--data", other)
    assert "needs no training" in run("train", "rome")


def test_a_training_says_what_was_guessed_in_reading_its_records(run, lm, tmp_path):
    data = tmp_path / "facts.json"
    rows = [{"prompt": fact.prompt, "subject": fact.subject, "target": "Rome", "object": "Asia"} for fact in FACTS]
    data.write_text(json.dumps(rows))
    guess = "The answers to edit to are from “target”, not “object”."
    so_far = []
    lm.on_progress = lambda progress: so_far.append(progress.partial)
    training = lm.train("mend", data)
    assert guess in training.summary
    assert guess in next(filter(None, so_far)).summary
    assert stored_training(lm.info.identity, "mend").notes == training.notes
    assert guess in " ".join(run("train", "ke", "--data", data, "--steps", 1, "--json")["notes"])
    assert lm.train("mend", FACTS, afresh=True).notes == ()


def test_a_damaged_or_newer_editor_is_refused(lm, monkeypatch):
    monkeypatch.setattr(recipes, "VERSION", 2)
    lm.train("ke", FACTS)
    monkeypatch.setattr(recipes, "VERSION", 1)
    for message in "newer", "damaged":
        with pytest.raises(InspectorError, match=message):
            lm.edit(tiny.PROMPT, "golf", method="ke")
        editor_path(lm.info.identity, "ke").write_bytes(b"half a file")
