import gc
import json
import shutil
import threading
import weakref
from types import SimpleNamespace

import pytest
import torch
import transformers

import inspector
from inspector import InspectorError
from inspector.models import loading
from inspector.models.model import LanguageModel
from inspector.models.runtime import hardware, kernels
from tests import tiny
from tests.support.editing import edit


def test_a_folder_opens_in_full_precision_whatever_it_was_saved_in(tmp_path):
    tiny.network("llama").bfloat16().save_pretrained(tmp_path)
    tiny.tokenizer().save_pretrained(tmp_path)
    assert str(inspector.load(tmp_path, "cpu").info).endswith("CPU · fp32")


def test_a_download_opens_offline_afterwards(hub, lm):
    assert inspector.load("someone/tiny").info.identity == lm.info.identity
    hub.repositories.clear()
    hub.fetched.clear()
    assert inspector.load("someone/tiny").info.name == "someone/tiny"
    assert not hub.fetched


def test_a_download_shows_progress_and_can_be_cancelled(hub, tmp_path):
    hub.flowing.clear()
    job = loading.load("someone/tiny")
    progress = next(step for step in job if "model.safetensors" in step.message and step.fraction)
    assert 0 < progress.fraction <= 0.5
    job.close()
    hub.flowing.set()
    for thread in threading.enumerate():
        if thread.name == "background":
            thread.join(10)
    assert not list((tmp_path / "hub").rglob("model.safetensors"))
    assert inspector.load("someone/tiny").generate("Rome is")


def test_each_refusal_has_its_own_message(hub, folder, tmp_path):
    transformers.BertForMaskedLM(
        transformers.BertConfig(vocab_size=9, hidden_size=12, num_hidden_layers=1, intermediate_size=4)
    ).save_pretrained(tmp_path / "bert")
    transformers.T5Config().save_pretrained(tmp_path / "t5")
    hub.repositories |= {"someone/gated": folder, "someone/bert": tmp_path / "bert", "someone/t5": tmp_path / "t5"}
    hub.gated.add("someone/gated")
    for name, message in {
        "someone/wrong": "There is no model “someone/wrong”",
        "not a valid id!": "There is no model",
        "someone/gated": "is gated. Accept its terms",
        "someone/bert": "“bert” model, not a causal language model",
        "someone/t5": "“t5” model, not a causal language model",
        str(tmp_path): "not a model's folder",
        str(tmp_path / "missing"): "There is no folder",
    }.items():
        with pytest.raises(InspectorError, match=message):
            inspector.load(name)
    assert set(hub.fetched) == {"config.json"}


def test_without_a_network_the_message_says_so(hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(InspectorError, match="hub cannot be reached"):
        inspector.load("someone/tiny")


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.safetensors", None, "no weights"),
        ("tokenizer.json", None, "no tokenizer"),
        ("model.safetensors", b"cut short", "damaged"),
        ("config.json", b"{", "damaged"),
    ],
)
def test_broken_folders(folder, tmp_path, file, content, message):
    broken = shutil.copytree(folder, tmp_path / "broken")
    (broken / file).write_bytes(content) if content else (broken / file).unlink()
    with pytest.raises(InspectorError, match=message):
        inspector.load(broken)


def test_a_model_without_its_head_is_refused(tmp_path):
    tiny.network("llama").model.save_pretrained(tmp_path)
    tiny.tokenizer().save_pretrained(tmp_path)
    with pytest.raises(InspectorError, match="no weights for lm_head"):
        inspector.load(tmp_path)


def test_a_models_own_code_is_never_run(tmp_path):
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InspectorError, match="its own code"):
        inspector.load(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_unknown_devices_are_refused(folder):
    with pytest.raises(InspectorError, match="no device “cuda:99”"):
        inspector.load(folder, "cuda:99")


@pytest.mark.parametrize(
    ("device", "free", "expected"),
    [
        ("cpu", 99e9, "gpt2"),
        ("cuda", 1e9, "gpt2"),
        ("cuda", 6e9, "gpt2-medium"),
        ("mps", 11e9, "gpt2-large"),
        ("cuda", 23e9, "gpt2-xl"),
    ],
)
def test_the_default_model_suits_the_hardware(monkeypatch, device, free, expected):
    monkeypatch.setattr(hardware, "free_bytes", lambda _: free)
    assert hardware.default_model(torch.device(device)) == f"openai-community/{expected}"


def test_precision_drops_only_when_it_must(monkeypatch):
    monkeypatch.setattr(hardware, "free_bytes", lambda _: 8e9)
    cpu = torch.device("cpu")
    assert [hardware.choose_precision(size, cpu) for size in (1e9, 3e9, 7e9)] == [torch.float32, torch.bfloat16, None]


def test_a_dropped_model_frees_its_weights_without_a_collection(folder):
    gc.disable()
    try:
        lm = inspector.load(folder)
        lm.trace(tiny.PROMPT, samples=1)
        edit(lm, steps=1)
        weight = weakref.ref(lm.model.mlp_out(0).weight)
        del lm
        assert weight() is None
    finally:
        gc.enable()


def test_weights_stay_as_they_were_when_their_file_is_written_to(tmp_path):
    lm = inspector.load(tiny.save(tmp_path), "cpu")
    with (tmp_path / "model.safetensors").open("r+b") as file:
        file.seek(50_000)
        file.write(bytes(200_000))
    assert not tiny.changed(lm.model, tiny.network().state_dict())


def test_a_large_models_other_layout_changes_nothing(tmp_path, monkeypatch):
    expected = edit(small := tiny.inspector(), steps=2)
    monkeypatch.setattr(kernels, "MAX_PREPACKED_MODEL", 0)
    monkeypatch.setattr(kernels, "onednn_is_faster", torch.backends.mkldnn.is_available)
    result = edit(large := tiny.inspector(), steps=2)
    assert (large.info.identity, result.after) == (small.info.identity, expected.after)
    large.export(tmp_path / "model")
    assert not tiny.changed(inspector.load(tmp_path / "model", "cpu").model, tiny.weights(large.model))


def test_weights_that_share_memory_or_are_transposed_already_stay_right(monkeypatch):
    monkeypatch.setattr(kernels, "MAX_PREPACKED_MODEL", 0)
    monkeypatch.setattr(kernels, "onednn_is_faster", torch.backends.mkldnn.is_available)
    network = tiny.network()
    first, second, third = (block.mlp.c_fc.weight for block in network.transformer.h[:3])
    second.data, third.data = first.data, third.data.T.contiguous().T
    before = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    assert not tiny.changed(LanguageModel(network, tiny.tokenizer(), "odd"), before)


@pytest.mark.parametrize(("growth", "most", "releases"), [(0, 500e6, range(1, 2)), (40e6, 650e6, range(20, 51))])
def test_a_job_gives_back_memory_that_piles_up_and_keeps_what_it_needs(monkeypatch, growth, most, releases):
    memory, released = SimpleNamespace(rss=0), []

    def job():
        for _ in range(100):
            memory.rss = max(memory.rss, 500e6) + growth
            yield memory.rss

    monkeypatch.setattr(hardware, "RELEASE_SECONDS", -1)
    monkeypatch.setattr(hardware.psutil.Process, "memory_info", lambda _: memory)
    monkeypatch.setattr(hardware, "release_memory", lambda: (released.append(1), vars(memory).update(rss=300e6)))
    assert max(hardware.within_memory(job(), torch.device("cpu"))) <= most
    assert len(released) in releases
