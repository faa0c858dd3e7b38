"""Running a function in a process of its own, which may be killed or given limits."""

import multiprocessing
import os
import signal
import sys
import traceback

import pytest
import torch

only_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")


def _run(pipe, home, function, arguments):
    os.environ["LM_INSPECTOR_HOME"] = home
    torch.set_num_threads(1)
    try:
        pipe.send((function(*arguments), ""))
    except BaseException:
        pipe.send((None, traceback.format_exc()))


class Apart:
    def __init__(self, function, *arguments):
        context = multiprocessing.get_context("forkserver")  # which imports torch once for all of them
        context.set_forkserver_preload(["tests.conftest", "transformers.models.gpt2.modeling_gpt2"])
        self._answers, theirs = context.Pipe(duplex=False)
        self.process = context.Process(
            target=_run, args=(theirs, os.environ["LM_INSPECTOR_HOME"], function, arguments), daemon=True
        )
        self.process.start()
        theirs.close()

    def result(self):
        value, failure = self._answers.recv()
        self.process.join()
        assert not failure, failure
        return value

    def was_killed(self):
        self.process.join(120)
        return self.process.exitcode == -signal.SIGKILL


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)
