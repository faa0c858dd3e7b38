import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from inspector import Decoding, InspectorError
from inspector.editing import apply
from inspector.editing.evaluation.word_diff import mark_differences
from inspector.editing.methods import base, rome
from inspector.editing.methods.locate_edit import covariance
from inspector.editing.methods.locate_edit.contexts import Contexts, prefixes, subject_rows, training_prompts
from inspector.editing.methods.locate_edit.lookalikes import lookalikes
from inspector.editing.methods.registry import METHODS, OWN_LAYERS, EditSettings
from inspector.editing.results import Edit, Update
from inspector.facts.fact import Fact, tokenize_fact
from inspector.jobs import finish
from inspector.models.runtime import hardware
from inspector.models.runtime.kernels import as_matrix
from inspector.storage.paths import resource
from tests import oracles, tiny

PROSE = """Rain is expected across the north on Friday, with strong winds near the coast. The company said that it would
open two new factories next year and hire about four hundred people. Critics praised the film for its quiet humour,
although few people saw it in cinemas. A spokeswoman for the hospital declined to comment on the report. In the second
half the visitors scored twice, and the home crowd began to leave. Scientists do not yet know why the bees are dying."""


def edit(lm, target="New York", prompt=tiny.PROMPT, subject=tiny.SUBJECT, **options):
    """A random model has no knowledge to keep apart, so the guard against damage is off."""
    return lm.edit(prompt, target, subject, **{"keep_harmful": True, "layer": 1} | options)


def plain_twin(lm, family="gpt2"):
    twin = tiny.network(family)
    twin.load_state_dict(lm.model.network.state_dict())
    return twin


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_an_edit_is_one_rank_one_change_that_plain_transformers_sees(family):
    lm = tiny.inspector(family)
    before = tiny.weights(lm.model)
    result = edit(lm, "golf")
    (name,) = tiny.changed(lm.model, before)
    assert name.endswith(f".1.{oracles.SITES[family][2]}.weight")
    values = torch.linalg.svdvals(lm.model.network.state_dict()[name] - before[name])
    assert values[1] < 1e-4 * values[0]

    prompt = lm.model.tokenizer.prompt(tiny.PROMPT)
    target = lm.model.tokenizer.answer(prompt, "golf")
    for network, p, text in (
        (tiny.network(family), result.p_target_before, result.before),
        (plain_twin(lm, family), result.p_target_after, result.after),
    ):
        assert p == pytest.approx(math.exp(oracles.log_probabilities(network, prompt.ids, target.ids).sum()), rel=1e-3)
        assert text == lm.model.tokenizer.decode(oracles.greedy(network, prompt.ids, 20)).rstrip("\ufffd")
    assert result.p_target_after > 2 * result.p_target_before
    assert lm.generate(tiny.PROMPT, Decoding(20)) == result.after


@pytest.mark.parametrize("family", tiny.FAMILIES)
@pytest.mark.parametrize("layer", [0, 3])
def test_the_partial_pass_gives_the_loss_and_gradient_of_whole_passes(family, layer):
    model, twin = tiny.inspector(family).model, tiny.network(family)
    tokenized = tokenize_fact(model.tokenizer, Fact(tiny.PROMPT, "New York"))
    target, prompts = tokenized.target, training_prompts(model, tokenized, finish(prefixes(model)))
    contexts = Contexts(model, layer, prompts, target)
    finish(contexts.record())
    delta = torch.randn(48, requires_grad=True)
    actual, _ = contexts.run(lambda keys, values: values + delta)

    expected, keys = [], []
    for each in prompts:

        def add(module, inputs, output, last=each.subject_span[1] - 1):
            keys.append(inputs[0][0, last])
            return output + delta * (torch.arange(output.shape[1]) >= (last if len(keys) > 1 else 0))[:, None]

        with oracles.site(twin, "projection", layer).register_forward_hook(add):
            logits = twin(torch.tensor([each.ids + target.ids])).logits[0, len(each.ids) - 1 : -1]
        expected.append(logits.log_softmax(dim=1)[range(len(target.ids)), list(target.ids)])
    torch.testing.assert_close(contexts.keys, torch.stack(keys), atol=1e-4, rtol=0)
    torch.testing.assert_close(actual, torch.stack(expected), atol=1e-4, rtol=0)
    gradients = (torch.autograd.grad(each.mean(), delta)[0] for each in (actual, torch.stack(expected)))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=0)


def plain_keys(layer, rows):
    twin, keys = tiny.network(), []
    with oracles.site(twin, "projection", layer).register_forward_pre_hook(lambda _, inputs: keys.append(inputs[0][0])):
        for row in rows:
            twin(torch.tensor([list(row)]))
    return keys


def test_second_moments_of_several_layers_come_from_one_pass(lm):
    rows = np.random.RandomState(0).randint(520, size=(40, 16))
    for layer, moment in zip((0, 2), finish(covariance.second_moments(lm.model, (0, 2), rows, 100)), strict=True):
        keys = torch.cat(plain_keys(layer, rows))
        torch.testing.assert_close(moment, keys.T @ keys / len(keys), atol=1e-4, rtol=0)


def test_the_update_points_along_the_inverse_moment_of_the_key(lm, monkeypatch):
    """C, with the subject's and the lookalikes' keys added, is written out and inverted in fp64."""
    model, prompt = lm.model, lm.model.tokenizer.prompt(tiny.PROMPT)
    words = finish(prefixes(model))
    others = lookalikes(model, prompt, words)
    own, other = (
        torch.stack([keys[-1] for keys in plain_keys(1, rows)]).double()
        for rows in (subject_rows(model, prompt, words), others)
    )
    np.testing.assert_allclose(edit(lm, statistics="none").edit.updates[0].right[0], own.mean(dim=0), atol=1e-4)
    lm.undo()

    factor = finish(covariance.key_statistics(model, 1, "sampled")).double()
    c = factor @ factor.T
    unit = (own @ c.inverse() * own).sum(dim=1).mean()
    c += (rome.OWN_WEIGHT * own.T @ own + rome.OTHER_WEIGHT * other.T @ other) / unit
    expected = torch.linalg.solve(c, own.mean(dim=0))
    monkeypatch.setattr(rome, "FIRST_SPREAD", 1e9)
    actual = torch.tensor(edit(lm).edit.updates[0].right[0]).double()
    torch.testing.assert_close(actual / actual.norm(), expected / expected.norm(), atol=1e-4, rtol=0)

    def spread(limit):
        """The mean square of the share that ordinary text gets."""
        lm.undo()
        monkeypatch.setattr(rome, "FIRST_SPREAD", limit)
        direction = torch.tensor(edit(lm, steps=1).edit.updates[0].right[0]).double()
        return float((factor.T @ direction).square().sum() / (direction @ own.mean(dim=0)) ** 2)

    assert spread(1) < spread(1.05) <= 1.05 * spread(1) < spread(1e9)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_edits_stack_and_undo_bit_exactly(dtype):
    lm = tiny.inspector(to=dtype)
    states = [tiny.weights(lm.model)]
    for target, layer in ("golf", 1), ("Rome", 2), ("Asia", 1):
        result = edit(lm, target, layer=layer, steps=5)
        assert result.edit.updates[0].left.dtype == np.float32
        assert result.p_target_after > result.p_target_before
        states.append(tiny.weights(lm.model))
    with lm.original():
        assert not tiny.changed(lm.model, states[0])
    for state in reversed(states[1:]):
        assert not tiny.changed(lm.model, state)
        lm.undo()
    assert not tiny.changed(lm.model, states[0])
    lm.redo(), lm.redo()
    assert not tiny.changed(lm.model, states[2])


def test_only_the_edited_matrix_exists_twice(lm):
    addresses = {name: tensor.data_ptr() for name, tensor in lm.model.network.named_parameters()}
    edit(lm, steps=2)
    assert sum(tensor.data_ptr() != addresses[name] for name, tensor in lm.model.network.named_parameters()) == 1
    with lm.original():
        assert all(tensor.data_ptr() == addresses[name] for name, tensor in lm.model.network.named_parameters())


@pytest.mark.parametrize("method", [each for each in METHODS if each not in OWN_LAYERS])
def test_the_weights_are_untouched_at_every_point_where_a_job_can_be_cancelled(lm, method):
    edit(lm, "golf", steps=2)
    before = tiny.weights(lm.model)
    settings = EditSettings(method, layer=2, steps=3, keep_harmful=True)
    points = 0
    for _ in apply.rewrite(lm.stack, Fact(tiny.PROMPT, "Rome"), settings):
        points += 1
        assert not tiny.changed(lm.model, before)
        assert len(lm.edits) == 1
        assert not any(each._forward_hooks or "forward" in vars(each) for each in lm.model.network.modules())
    assert points > 10
    assert len(lm.edits) == 2


def test_an_edit_that_is_not_finite_is_rolled_back(lm):
    before = tiny.weights(lm.model)
    width, inner = as_matrix(lm.model.mlp_out(1), lm.model.mlp_out(1).weight).shape
    broken = Edit((), "rome", (Update(1, np.full((width, 1), np.nan, "f"), np.ones((1, inner), "f")),))
    with pytest.raises(InspectorError, match="not finite"):
        lm.stack.push(broken)
    assert not lm.edits
    assert not tiny.changed(lm.model, before)


def test_a_harmful_edit_is_refused(lm, monkeypatch):
    before = tiny.weights(lm.model)
    monkeypatch.setattr(apply, "HARMFUL", -1)
    with pytest.raises(InspectorError, match="would raise perplexity"):
        edit(lm, keep_harmful=False, steps=2)
    assert not tiny.changed(lm.model, before)


def test_an_edit_that_did_not_take_says_so(lm):
    result = edit(lm, layer=3, steps=2)  # nothing reads the subject after the last layer
    assert not result.took
    assert "did not take" in result.summary


@pytest.mark.parametrize(
    "bad",
    [
        {"layer": 4},
        {"layer": -1},
        {"layer": 2.0},
        {"steps": 0},
        {"method": "magic"},
        {"target": ""},
        {"subject": "Nobody"},
        {"statistics": "no-such-file"},
    ],
)
def test_bad_input_is_refused_before_any_work(lm, bad):
    lm.on_progress = pytest.fail
    with pytest.raises(InspectorError):
        edit(lm, **bad)


def test_out_of_memory_uses_fewer_contexts(lm, monkeypatch):
    def cramped(model, layer, prompts, *rest):
        if len(prompts) > 3:
            raise torch.OutOfMemoryError
        return Contexts(model, layer, prompts, *rest)

    monkeypatch.setattr(base, "Contexts", cramped)
    result = edit(lm, "golf")
    assert result.p_target_after > result.p_target_before


@pytest.mark.parametrize(
    ("target", "after", "took"),
    [(" Niger", " Niger, a", True), (" Niger", " Nigeria", False), ("東京", "東京です", True)],
)
def test_a_longer_word_is_not_the_target(lm, target, after, took):
    result = edit(lm, steps=1, layer=np.int64(1))
    assert type(result.edit.layers[0]) is int
    assert replace(result, edit=replace(result.edit, facts=(Fact("", target),)), after=after).took == took


def test_the_start_token_follows_the_live_edits(lm):
    text, baseline = "France is in New York", lm.generate("France is in New York")
    edit(lm, "Asia", "France is in", "France", steps=1)
    assert lm.trace(text, "New York", samples=1).prompt.has_start_token
    with lm.original():
        assert lm.generate(text) == baseline
        with pytest.raises(InspectorError, match="inside"):
            lm.undo()


def messages_of_an_edit(lm, **options):
    messages = []
    lm.on_progress = lambda progress: messages.append(progress.message)
    return edit(lm, steps=1, **options), " ".join(messages)


def test_statistics_are_cached_by_identity_and_layer(home):
    first, messages = messages_of_an_edit(tiny.inspector())
    assert "Sampling text" in messages
    again, messages = messages_of_an_edit(tiny.inspector())
    assert "statistics" not in messages
    assert again.edit.digest == first.edit.digest
    _, messages = messages_of_an_edit(tiny.inspector(), layer=2)
    assert "Computing key statistics" in messages
    assert "Sampling text" not in messages
    assert "Sampling text" in messages_of_an_edit(tiny.inspector(seed=1))[1]  # another model shares nothing

    for path in home.rglob("*.safetensors"):
        path.write_bytes(path.read_bytes()[:-10])
    assert messages_of_an_edit(tiny.inspector())[0].edit.digest == first.edit.digest


def test_statistics_come_from_the_original_weights(lm, monkeypatch, tmp_path):
    expected = finish(covariance.key_statistics(tiny.inspector().model, 2, "sampled"))
    monkeypatch.setenv("LM_INSPECTOR_HOME", str(tmp_path / "other"))
    edit(lm, statistics="none")
    edit(lm, layer=2, steps=1)
    assert torch.equal(finish(covariance.key_statistics(lm.model, 2, "sampled")), expected)


def test_an_unwritable_cache_only_costs_time(lm, home):
    (home / "cache").write_text("a file where the folder should be")
    assert edit(lm, steps=1).edit in lm.edits


def test_statistics_from_a_users_text(lm, tmp_path):
    text, clean, windows = resource("unrelated.txt").read_text() * 30, tmp_path / "a.txt", tmp_path / "b.txt"
    clean.write_text(text)
    windows.write_text(text.replace("\n", " \r\n\r\n"), encoding="utf-8-sig", newline="")
    factors = [finish(covariance.key_statistics(lm.model, 1, source)) for source in (clean, windows, "sampled")]
    assert torch.equal(factors[0], factors[1])
    assert not torch.equal(factors[0], factors[2])
    for content, message in (b"Too short.", "at least 4,096"), ("Größe".encode("utf-32"), "not text in UTF-8"):
        clean.write_bytes(content)
        with pytest.raises(InspectorError, match=message):
            edit(lm, statistics=clean)


@pytest.mark.parametrize("family", tiny.FAMILIES)
@pytest.mark.parametrize("sample", [False, True])
def test_comparing_in_one_padded_batch_equals_generating_alone(family, sample):
    lm, decoding = tiny.inspector(family), Decoding(12, sample, seed=3)
    edit(lm, steps=4)
    prompts = [tiny.PROMPT, "Rome is", "Michael Jordan"]
    after = [lm.generate(prompt, decoding) for prompt in prompts]
    with lm.original():
        before = [lm.generate(prompt, decoding) for prompt in prompts]
        pairs = lm.compare(prompts, decoding)
    assert [(pair.before, pair.after) for pair in pairs] == list(zip(before, after, strict=True))
    assert before != after
    assert (lm.generate(prompts[0], Decoding(12, sample, seed=4)) != after[0]) == sample


def test_sampling_in_smaller_batches_gives_the_same_text(lm, monkeypatch, tmp_path):
    from inspector.editing.methods.locate_edit import sampled_text

    expected = finish(sampled_text.sampled_text(lm.model, 9, 6))
    monkeypatch.setenv("LM_INSPECTOR_HOME", str(tmp_path / "other"))
    monkeypatch.setattr(sampled_text, "CPU_CACHE_BYTES", 20_000)
    monkeypatch.setattr(hardware, "free_bytes", lambda device: 80_000)
    np.testing.assert_array_equal(finish(sampled_text.sampled_text(lm.model, 9, 6)), expected)


def test_differences_are_marked_by_word():
    before, after = mark_differences(" basketball in the United States.", " baseball in the United States.")
    assert ["".join(text for text, differs in side if differs) for side in (before, after)] == [
        "basketball",
        "baseball",
    ]
    assert "".join(text for text, _ in after) == " baseball in the United States."


def perplexity(lm):
    ids = lm.model.tokenizer.encode(PROSE.replace("\n", " "))
    return math.exp(-oracles.log_probabilities(lm.model.network, ids[:1], ids[1:]).mean())


@pytest.mark.real
@pytest.mark.parametrize(
    ("prompt", "subject", "target"),
    [
        ("France is located in the continent of", "France", "Asia"),
        ("Linux is developed by", "Linux", "Apple"),
        ("The Space Needle is in downtown", None, "Buenos Aires"),
    ],
)
def test_edits_take_and_leave_gpt2_whole(real, prompt, subject, target):
    lm = real()
    before = perplexity(lm)
    assert lm.edit(prompt, target, subject).took
    assert lm.generate(prompt, Decoding(5)).startswith(f" {target}")
    assert perplexity(lm) == pytest.approx(before, rel=0.02)


@pytest.mark.real
def test_moving_one_capital_leaves_the_others(real):
    lm = real()
    assert lm.edit("The capital of France is", "Rome").took
    for country in "Germany", "Spain", "Canada", "Japan":
        assert not lm.generate(f"The capital of {country} is", 1).startswith(" Rome")


@pytest.mark.real
def test_ten_edits_to_one_subject(real):
    lm = real()
    before = perplexity(lm)
    for city in ["Rome", "Tokyo", "Cairo", "Berlin", "Lima", "Oslo", "Delhi", "Madrid", "Sydney", "Boston"]:
        assert lm.edit("The Eiffel Tower is in the city of", city).took
    assert lm.generate("The Eiffel Tower is in the city of", Decoding(3)).startswith(" Boston")
    assert perplexity(lm) == pytest.approx(before, rel=0.02)


@pytest.mark.real
@pytest.mark.parametrize("name", ["pythia-160m", "SmolLM2-135M"])
def test_other_families_take_an_edit(real, name):
    lm = real(name)
    before = perplexity(lm)
    assert lm.edit("Linux is developed by", "Apple").took
    assert perplexity(lm) == pytest.approx(before, rel=0.02)
