import numpy as np
import pytest
import torch

from inspector import InspectorError
from inspector.editing.methods.locate_edit import covariance, sampled_text
from inspector.editing.methods.locate_edit.contexts import Contexts, prefixes, subject_rows, training_prompts
from inspector.editing.methods.locate_edit.lookalikes import lookalikes
from inspector.editing.methods.rome import Rome
from inspector.facts.fact import Fact, tokenize_fact
from inspector.jobs import finish
from inspector.models.runtime import hardware
from inspector.storage.paths import resource
from tests import oracles, tiny
from tests.support.editing import edit


@pytest.mark.parametrize("family", tiny.FAMILIES)
@pytest.mark.parametrize("layer", [0, 3])
def test_the_partial_pass_gives_the_loss_and_gradient_of_whole_passes(family, layer):
    model, twin = tiny.inspector(family).model, tiny.network(family)
    tokenized = tokenize_fact(model.tokenizer, Fact(tiny.PROMPT, "New York"))
    target, prompts = tokenized.target, training_prompts(model.tokenizer, tokenized, finish(prefixes(model))[:3])
    contexts = Contexts(model, layer, prompts, target)
    finish(contexts.record())
    delta = torch.randn(48, requires_grad=True)
    actual, _ = contexts.run(lambda keys, values: values + delta)

    expected, keys = [], []
    for prompt in prompts:

        def add(module, inputs, output, last=prompt.subject_span[1] - 1):
            keys.append(inputs[0][0, last])
            return output + delta * (torch.arange(output.shape[1]) >= (last if len(keys) > 1 else 0))[:, None]

        with oracles.site(twin, "projection", layer).register_forward_hook(add):
            logits = twin(torch.tensor([prompt.ids + target.ids])).logits[0, len(prompt.ids) - 1 : -1]
        expected.append(logits.log_softmax(dim=1)[range(len(target.ids)), list(target.ids)])
    torch.testing.assert_close(contexts.keys, torch.stack(keys), atol=1e-4, rtol=0)
    torch.testing.assert_close(actual, torch.stack(expected), atol=1e-4, rtol=0)
    gradients = (torch.autograd.grad(log_p.mean(), delta)[0] for log_p in (actual, torch.stack(expected)))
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


def test_the_update_points_along_the_inverse_moment_of_the_key(lm):
    """C, with the subject's and the lookalikes' keys added, is written out and inverted in fp64."""
    model, prompt = lm.model, lm.model.tokenizer.prompt(tiny.PROMPT)
    words = finish(prefixes(model))
    others = lookalikes(model, model.tokenizer, prompt, words, Rome.similar_token_count, Rome.namesake_count)
    own, other = (
        torch.stack([keys[-1] for keys in plain_keys(1, rows)]).double()
        for rows in (subject_rows(model.tokenizer, prompt, words, Rome.key_prefix_count), others)
    )
    np.testing.assert_allclose(edit(lm, statistics="none").edit.interventions[0].right[0], own.mean(dim=0), atol=1e-4)
    lm.undo()

    factor = finish(covariance.key_statistics(model, 1, Rome.ridge)).double()
    c = factor @ factor.T
    unit = (own @ c.inverse() * own).sum(dim=1).mean()
    c += (Rome.own_weight * own.T @ own + Rome.lookalike_weight * other.T @ other) / unit
    expected = torch.linalg.solve(c, own.mean(dim=0))
    actual = torch.tensor(edit(lm, settings={"first_exposure": 1e6}).edit.interventions[0].right[0]).double()
    torch.testing.assert_close(actual / actual.norm(), expected / expected.norm(), atol=1e-4, rtol=0)

    def exposure(limit):
        """The mean square of the share that ordinary text gets."""
        lm.undo()
        (update,) = edit(lm, steps=1, settings={"first_exposure": limit}).edit.interventions
        direction = torch.tensor(update.right[0]).double()
        return float((factor.T @ direction).square().sum() / (direction @ own.mean(dim=0)) ** 2)

    assert exposure(1) < exposure(1.05) <= 1.05 * exposure(1) < exposure(1e6)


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
    expected = finish(covariance.key_statistics(tiny.inspector().model, 2, Rome.ridge))
    monkeypatch.setenv("LM_INSPECTOR_HOME", str(tmp_path / "other"))
    edit(lm, statistics="none")
    edit(lm, layer=2, steps=1)
    assert torch.equal(finish(covariance.key_statistics(lm.model, 2, Rome.ridge)), expected)


def test_an_unwritable_cache_only_costs_time(lm, home):
    (home / "cache").write_text("a file where the folder should be")
    assert edit(lm, steps=1).edit in lm.edits


def test_statistics_from_a_users_text(lm, tmp_path):
    text, clean, windows = resource("unrelated.txt").read_text() * 30, tmp_path / "a.txt", tmp_path / "b.txt"
    clean.write_text(text)
    windows.write_text(text.replace("\n", " \r\n\r\n"), encoding="utf-8-sig", newline="")
    factors = [finish(covariance.key_statistics(lm.model, 1, Rome.ridge, path)) for path in (clean, windows, None)]
    assert torch.equal(factors[0], factors[1])
    assert not torch.equal(factors[0], factors[2])
    for content, message in (b"Too short.", "at least 4,096"), ("Größe".encode("utf-32"), "not text in UTF-8"):
        clean.write_bytes(content)
        with pytest.raises(InspectorError, match=message):
            edit(lm, statistics=clean)


def test_sampling_in_smaller_batches_gives_the_same_text(lm, monkeypatch, tmp_path):
    expected = finish(sampled_text.sampled_text(lm.model, 9, 6))
    monkeypatch.setenv("LM_INSPECTOR_HOME", str(tmp_path / "other"))
    monkeypatch.setattr(sampled_text, "CPU_CACHE_BYTES", 20_000)
    monkeypatch.setattr(hardware, "free_bytes", lambda device: 80_000)
    np.testing.assert_array_equal(finish(sampled_text.sampled_text(lm.model, 9, 6)), expected)
