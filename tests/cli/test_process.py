"""What shows only in a process of its own: its exit, and what its imports fetch."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests import tiny

WATCHING_KERNELS = """
import sys, kernels
def fetch(name, *args, **kwargs):
    print("fetched", name)
    raise FileNotFoundError(name)
kernels.get_kernel = fetch
import transformers, inspector
transformers.PreTrainedModel.set_use_kernels = lambda self, use, *more: use and print("kernelized")
print(repr(inspector.load(sys.argv[1], "cpu").generate("hello", 1)), "opened")
"""


def python(*arguments, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    environment = {name: value for name, value in os.environ.items() if name != "USE_HUB_KERNELS"}
    return subprocess.run([sys.executable, *map(str, arguments)], text=True, check=False, env=environment, **streams)


def test_a_command_that_loads_a_model_is_quiet(folder):
    done = python("-m", "inspector", "generate", "hello", "--model", folder, "--device", "cpu")
    assert (done.returncode, done.stdout[:5], done.stderr) == (0, "hello", "")


def test_exit_statuses_are_kept():
    assert python("-m", "inspector", "results", "--nonsense").returncode == 2
    refused = python("-m", "inspector", "trace", " ")
    assert (refused.returncode, refused.stderr[:26]) == (1, "Error: The prompt is empty")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_output_that_cannot_be_written_gets_a_message():
    with Path("/dev/full").open("w") as full:
        done = python("-m", "inspector", "results", "--json", stdout=full)
    assert (done.returncode, done.stderr) == (1, "Error: Cannot write the output: No space left on device.\n")


def test_opening_a_model_fetches_no_kernel(tmp_path):
    layers = {"num_layers": 4, "num_heads": 4, "attention_types": [[["global", "local"], 2]]}
    done = python("-c", WATCHING_KERNELS, tiny.save(tmp_path / "neo", "gpt_neo", **layers))
    assert [line.split()[-1] for line in done.stdout.splitlines()] == ["opened"], done.stderr
