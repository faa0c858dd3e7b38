"""Kills, full and read-only disks, broken caches, rivals and lack of memory: none loses anything."""

import ctypes
import itertools
import os
import time
from functools import partial

import huggingface_hub
import numpy as np
import pytest
import torch

import inspector
from inspector import Fact, InspectorError
from inspector.benchmarks.store.store import Store
from inspector.engine.provenance import Weights
from inspector.models.runtime import hardware
from inspector.storage.files import write_csv
from inspector.workspace import files
from inspector.workspace.entries import FormValues
from inspector.workspace.from_results import of_prompt
from inspector.workspace.html_report import write_report
from inspector.workspace.state import WindowState
from tests import tiny
from tests.stress.apart import Apart, die, only_linux
from tests.support.editing import edit

pytestmark = only_linux


def edited_probability(lm=None):
    return edit(lm or tiny.inspector(), steps=2).p_target_after


def likelihoods(result):
    return np.concatenate([score.log_likelihoods for score in result.scores])


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LM_INSPECTOR_HOME", str(tmp_path_factory.mktemp("undisturbed")))
        return pytest.approx(edited_probability(), rel=1e-3), likelihoods(tiny.inspector().bench("choices"))


def download(url, cache):
    api = huggingface_hub.HfApi(endpoint=url, token=False)
    huggingface_hub.model_info, huggingface_hub.hf_hub_download = api.model_info, api.hf_hub_download
    vars(huggingface_hub.constants).update(HF_HUB_CACHE=cache, HF_HUB_OFFLINE=False, DOWNLOAD_CHUNK_SIZE=4096)
    inspector.load("someone/tiny", "cpu")


def test_a_download_that_was_killed_is_completed(hub, tmp_path, lm):
    hub.flowing.clear()
    child = Apart(download, hub.url, str(tmp_path / "hub"))
    while not any(each.stat().st_size > 100_000 for each in tmp_path.rglob("*.incomplete") if each.exists()):
        assert child.process.is_alive()
        time.sleep(0.05)
    child.process.kill()
    assert child.was_killed()
    hub.flowing.set()
    assert inspector.load("someone/tiny", "cpu").info.identity == lm.info.identity


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "config.json"])
def test_a_truncated_download_is_named_with_its_cure(hub, tmp_path, lm, name):
    inspector.load("someone/tiny", "cpu")
    (file,) = tmp_path.glob(f"hub/*/snapshots/*/{name}")
    os.truncate(file, file.stat().st_size // 2)
    with pytest.raises(InspectorError, match=r"damaged.*delete .*models--someone--tiny\.$"):
        inspector.load("someone/tiny", "cpu")


def die_in_write(number, work, *arguments):
    """As the file's bytes are down, but before it has its name."""
    writes = itertools.count(1)
    os.fsync = lambda _: next(writes) == number and die()
    work(*arguments)


@pytest.mark.parametrize("write", [1, 3])  # sampled text, and the statistics
def test_statistics_that_were_killed_are_made_again(undisturbed, write):
    assert Apart(die_in_write, write, edited_probability).was_killed()
    assert edited_probability() == undisturbed[0]


def test_a_truncated_cache_is_made_again(undisturbed, home):
    edited_probability()
    sizes = {file: file.stat().st_size for file in home.rglob("*.safetensors")}
    for share in 0.9, 0:
        for file, size in sizes.items():
            os.truncate(file, int(share * size))
        assert edited_probability() == undisturbed[0]
        assert {file: file.stat().st_size for file in sizes} == sizes != {}


def save_and_export(folder):
    edit(lm := tiny.inspector(), "golf", steps=1, statistics="none")
    os.fsync = os.rename = die
    lm.save_edits(folder, replace=True) if folder.suffix else lm.export(folder)


def test_a_save_that_was_killed_leaves_the_old_file_and_in_time_no_litter(lm, tmp_path):
    edit(lm, steps=1, statistics="none")
    lm.save_edits(path := tmp_path / "out/edits.safetensors")
    old = path.read_bytes()
    assert Apart(save_and_export, path).was_killed()
    assert Apart(save_and_export, path.with_name("exported")).was_killed()
    assert path.read_bytes() == old
    litter = list(path.parent.glob(".*"))
    assert len(litter) == 2
    for each in litter:
        os.utime(each, (0, 0))
    lm.save_edits(path)
    assert list(path.parent.iterdir()) == [path]


def bench_until_the_second_save():
    keep, saves = Store.add, itertools.count(1)
    Store.add = lambda *arguments: die() if next(saves) == 2 else keep(*arguments)
    hardware.chunk_tokens = lambda *_: 64
    tiny.inspector().bench("choices")


def test_a_benchmark_that_was_killed_goes_on(lm, undisturbed):
    assert Apart(bench_until_the_second_save).was_killed()
    result = lm.bench("choices")
    assert 0 < result.resumed < len(result.scores)
    np.testing.assert_allclose(likelihoods(result), undisturbed[1], atol=1e-3)


def fill_the_disk(_):
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))


def forbid_writing(folder):
    for each in folder, *folder.rglob("*"):
        each.chmod(0o555)
    ctypes.CDLL(None).capset((ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)())  # so that root obeys too


def write_everything(obstacle, folder):
    lm, ledger = tiny.inspector(), inspector.Ledger()
    edit(lm, "golf", steps=1, statistics="none")
    writers = {
        "edits": partial(lm.save_edits, folder / "edits"),
        "model": partial(lm.export, folder / "model"),
        "results": partial(lm.bench, "pairs", limit=3),
        "training": partial(lm.train, "ke", steps=1),
        "ledger": partial(ledger.export, folder / "all.lmledger"),
        "bank": partial(ledger.freeze_bank, folder / "new.lmbank", "choices", limit=3),
        "table": partial(write_csv, folder / "table.csv", [{"text": "long " * 99}]),
        "report": partial(
            partial(write_report, replace=True),
            folder / "report.html",
            "Report",
            [of_prompt(Weights(), lm.model.tokenizer.prompt("So"), lm.predict("So"))],
        ),
        "workspace": partial(files.write, folder / "work.lmspace", edits=lm.edits),
    }
    obstacle(folder)
    messages = {}
    if obstacle is forbid_writing:  # a result is given all the same
        (messages["results"],) = (note for note in writers.pop("results")().notes if note.startswith("Not stored"))
    for name, write in writers.items():
        with pytest.raises(InspectorError) as refusal:
            write()
        messages[name] = str(refusal.value)
    lm.undo()
    return messages, edited_probability(lm)


@pytest.mark.parametrize("obstacle", [fill_the_disk, forbid_writing])
def test_where_nothing_can_be_written_all_that_is_there_stays(obstacle, lm, tmp_path, undisturbed):
    def contents():
        return {each: each.read_bytes() for each in tmp_path.rglob("*") if each.is_file() and each.stat().st_size}

    edit(lm, steps=1, statistics="none")
    lm.save_edits(tmp_path / "edits")
    lm.bench("choices", limit=3)
    inspector.Ledger().export(tmp_path / "all.lmledger")
    write_csv(tmp_path / "table.csv", [{"a": 1}])
    files.write(tmp_path / "work.lmspace", state=WindowState(typed=FormValues("So")))
    before = contents()
    try:
        messages, probability = Apart(write_everything, obstacle, tmp_path).result()
    finally:
        for each in tmp_path, *tmp_path.rglob("*"):
            each.chmod(0o755)
    assert not [each for each in messages.values() if "writ" not in each or str(tmp_path) not in each]
    assert contents() == before
    assert probability == undisturbed[0]


def work_at(moment):
    lm = tiny.inspector()
    time.sleep(max(moment - time.time(), 0))
    return likelihoods(lm.bench("choices")), edited_probability(lm)


def test_two_instances_at_once_share_one_cache_and_one_database(undisturbed):
    Apart(time.time).result()
    moment = time.time() + 0.7
    for child in [Apart(work_at, moment) for _ in range(2)]:
        values, probability = child.result()
        np.testing.assert_allclose(values, undisturbed[1], atol=1e-3)
        assert probability == undisturbed[0]
    (run,) = Store().runs()
    np.testing.assert_allclose(likelihoods(Store().result(run)), undisturbed[1], atol=1e-3)


GOLF = Fact(tiny.PROMPT, "golf", tiny.SUBJECT)
JOBS = {
    "predict": lambda lm: lm.predict(tiny.PROMPT),
    "trace": lambda lm: lm.lens(lm.trace(tiny.PROMPT, samples=2)),
    "generate": lambda lm: lm.compare(tiny.PROMPT, 4),
    "card": lambda lm: lm.card(),
    "sweep": lambda lm: lm.sweep(Fact("So Rome is", "golf", "Rome"), layers=[1]),
    "bench": lambda lm: lm.bench("choices", limit=3),
    "edit-records": lambda lm: lm.bench("edit-records", limit=1, generations=0),
    **{
        method: lambda lm, method=method: lm.edit(GOLF, method=method, steps=2, keep_harmful=True)
        for method in ("rome", "memit", "ft", "kn")
    },
}


@pytest.mark.parametrize("name", JOBS)
def test_memory_that_runs_out_in_mid_job_changes_nothing(lm, name):
    def exhaust(*_):
        if next(calls) >= first_failure:
            raise torch.OutOfMemoryError

    edit(lm, steps=1)
    before, edits, expected = tiny.weights(lm.model), lm.edits, lm.predict(tiny.PROMPT)
    for first_failure in 0, 2, 7, 20, 50:  # noqa: B007 - the hook reads it
        calls = itertools.count()
        with lm.model.block(2).register_forward_pre_hook(exhaust):
            try:
                JOBS[name](lm)
                lm.stack.arrange(edits, afresh=True)
            except InspectorError as error:
                assert "Memory ran out" in str(error)
        assert (lm.edits, tiny.changed(lm.model, before), lm.predict(tiny.PROMPT)) == (edits, [], expected)
