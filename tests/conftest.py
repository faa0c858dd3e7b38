import importlib.util
import json
import os
import sys
import threading
from functools import cache
from pathlib import Path

import huggingface_hub
import pytest
import torch
from hypothesis import settings

import inspector
from inspector.editing.methods.locate_edit import covariance
from inspector.editing.methods.registry import EDITORS
from tests import tiny
from tests.fake_hub import FakeHub
from tests.support.toy_editor import Nudge

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

IN_PARALLEL = "PYTEST_XDIST_WORKER" in os.environ
if IN_PARALLEL:
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)

RELEASED = Path(__file__).with_name("released")  # files that earlier releases wrote
SHARED = Path(__file__).parents[2] / "shared"
collect_ignore = [] if importlib.util.find_spec("PySide6") else ["gui"]


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the long checks, most of them on real models")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("runs only with --slow")
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


def shared(name):
    """A reference file that is kept beside the repository, not in it."""
    if not (SHARED / name).exists():
        pytest.skip(f"the reference file {name} is not here")
    return SHARED / name


def golden(name):
    """Outputs of the original authors' code; see golden/README.md."""
    return json.loads((Path(__file__).parent / "golden" / f"{name}.json").read_bytes())


@pytest.fixture(autouse=True)
def home(request, tmp_path, tmp_path_factory, monkeypatch):
    """No test touches the user's folders. Tests on real models share one cache, for their key statistics."""
    folder = tmp_path / "home"
    folder.mkdir()
    if request.node.get_closest_marker("real"):
        base = tmp_path_factory.getbasetemp()
        (common := (base.parent if IN_PARALLEL else base) / "real-cache").mkdir(exist_ok=True)
        (folder / "cache").symlink_to(common)
    monkeypatch.setenv("LM_INSPECTOR_HOME", str(folder))
    return folder


@pytest.fixture(autouse=True)
def little_text(request, monkeypatch):
    """Less text for key statistics, except with --slow on real models, and where other processes must agree."""
    is_real = request.node.get_closest_marker("real")
    is_whole = request.path.parent.name == "stress" or request.node.get_closest_marker("whole_statistics")
    if not is_whole and not (is_real and request.config.getoption("--slow")):
        monkeypatch.setattr(covariance, "SAMPLED_ROWS", 128 if is_real else 32)


@cache
def _real_model(name):
    return inspector.load(name, "cpu").model


@pytest.fixture
def real():
    """Opens published models, each loaded once, and leaves them unedited."""
    opened = []

    def open_model(name="gpt2"):
        opened.append(inspector.Inspector(_real_model(name.rpartition("/")[2])))
        return opened[-1]

    yield open_model
    for lm in opened:
        lm.stack.show(edited=False)


@pytest.fixture
def lm():
    return tiny.inspector()


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tiny.save(tmp_path_factory.mktemp("tiny-gpt2"))


@pytest.fixture
def run(folder, capsys, monkeypatch):
    """Runs the command line on the tiny model, and gives its JSON, its text or its error."""
    from inspector.cli.main import main  # which needs a newer Python than the GPU tests do

    def command(*arguments):
        monkeypatch.setattr(
            sys, "argv", ["lm-inspector", "--model", str(folder), "--device", "cpu", *map(str, arguments)]
        )
        with pytest.raises(SystemExit) as end:
            main()
        output = capsys.readouterr().out
        return end.value.code or (json.loads(output) if "--json" in arguments else output)

    return command


@pytest.fixture
def hub(tmp_path, monkeypatch, folder):
    server = FakeHub()
    server.repositories["someone/tiny"] = folder
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    api = huggingface_hub.HfApi(endpoint=server.url, token=False)
    for name in "model_info", "hf_hub_download", "list_repo_refs":
        monkeypatch.setattr(huggingface_hub, name, getattr(api, name))
    for name, value in {
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_HUB_OFFLINE": False,
        "DOWNLOAD_CHUNK_SIZE": 4096,
    }.items():
        monkeypatch.setattr(huggingface_hub.constants, name, value)
    yield server
    server.flowing.set()
    server.shutdown()
    server.server_close()


@pytest.fixture
def toy_editor(monkeypatch):
    """Adds the line that an editor needs in the list of editors."""
    monkeypatch.setitem(EDITORS, Nudge.name, Nudge)
    return Nudge
