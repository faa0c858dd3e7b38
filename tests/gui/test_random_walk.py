"""Five hundred actions of an impatient user, most of them made while the last is still running."""

import gc
import logging
import random
from collections import Counter

import psutil
import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QFileDialog

from inspector import Decoding
from inspector.gui.core.worker import Lane
from inspector.models.model import LanguageModel
from tests import tiny

PROMPTS = tiny.PROMPT, "So France is in", "Parisians say Rome is", "So New York is in", ""
FAMILIES = "gpt2", "llama"


class Walk:
    def __init__(self, start, qapp, folders, files, monkeypatch):
        self.start, self.qapp, self.folders, self.files, self.patch = start, qapp, folders, files, monkeypatch
        self.pick, self.checked = random.Random(9), Counter()
        self.twins = {family: tiny.inspector(family) for family in FAMILIES}
        self.open(folders[0])

    def open(self, folder):
        self.user = self.start(folder)
        self.window, self.tab = self.user.window, self.user.edit_tab
        self.user.trace_tab.settings.samples.setValue(2)
        self.tab.generations.length.setValue(5)
        self.user.session.form.set("edit.choices.options", {"rome": {"steps": 2}, "ft+l": {"steps": 2}})
        self.tab.settings.keep_harmful.setChecked(True)

    def type(self):
        self.user.type(self.user.bar.text, self.pick.choice(PROMPTS))

    def trace(self):
        tab = self.user.trace_tab
        self.window.show_page(self.pick.choice([tab.main, tab.main, tab.main, tab.severed, tab.lens]))

    def edit(self):
        self.window.show_page(self.tab.generations)
        self.tab.method.setCurrentIndex(self.tab.method.findData(self.pick.choice(["rome", "rome", "ft+l", "kn"])))
        self.tab.method.activated.emit(self.tab.method.currentIndex())
        self.tab.target.setText(self.pick.choice(["golf", "New York", "Asia"]))
        self.tab.apply.click()

    def undo(self):
        self.pick.choice(
            [self.tab.stack.undo, self.tab.stack.undo, self.tab.stack.redo, self.tab.stack.remove]
        ).trigger()

    def flip(self):
        self.user.bar.model_bar.switch.show_edited(self.pick.random() < 0.6)

    def cancel(self):
        self.window.status.cancel.click()

    def switch_model(self):
        self.user.bar.model_bar.picker.open_model(str(self.pick.choice(self.folders)))

    def save(self):
        name, action = self.pick.choice(
            [("edits.safetensors", self.tab.stack.save.trigger), ("work.lmspace", self.window.documents.save_as)]
        )
        self.patch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(self.files / name), ""))
        action()

    def close(self):
        self.settle()
        state = self.user.session.state
        self.user.dispose()
        self.open(None if state.info else self.folders[0])
        self.settle()
        after = self.user.session.state
        assert not state.info or (after.info, after.active) == (state.info, state.active)
        self.checked["restored"] += bool(state.active)

    def settle(self):
        self.user.settle()
        self.user.qtbot.wait(5)
        self.user.settle()

    def check(self):
        """Whatever is shown as current is what an untouched twin gives for the prompt and the edits on show."""
        session = self.user.session
        if not session.state.info:
            return
        twin = self.twins[session.state.info.model_type]
        twin.stack.arrange(session.state.edits, afresh=True)
        if self.tab.generations.comparisons and session.analysis:
            self.check_texts(twin, self.tab.generations.comparisons[0])
        twin.stack.show(session.state.showing_edited)
        if trace := self.user.trace_tab.main.trace:
            self.check_trace(twin, trace)

    def check_texts(self, twin, shown):
        """Only finished ones count: the start of a text, which may be empty, proves little."""
        session = self.user.session
        subject = session.analysis.prompt.subject or None
        after = twin.generate(session.text, Decoding(5), subject=subject)
        with twin.original():
            before = twin.generate(session.text, Decoding(5), subject=subject)
        assert (shown.prompt.text, shown.provenance.weights) == (session.text, session.edited_weights)
        was_stopped = not self.tab.generations.again.isHidden()
        if was_stopped or session.runner.is_busy(Lane.COMPARE):
            assert before.startswith(shown.before)
            assert after.startswith(shown.after)
        else:
            assert (shown.before, shown.after) == (before, after)
            self.checked["texts"] += before != after

    def check_trace(self, twin, trace):
        session = self.user.session
        (likeliest,) = twin.predict(session.text, 1, subject=trace.prompt.subject)
        assert (trace.prompt.text, trace.model) == (session.text, twin.info.identity)
        assert trace.provenance.weights == session.weights
        assert trace.p_clean == pytest.approx(likeliest.probability, rel=1e-3)
        self.checked["traces"] += 1


@pytest.mark.timeout(900)
@pytest.mark.parametrize("steps", [150, pytest.param(500, marks=pytest.mark.slow)])
def test_a_random_walk_shows_nothing_stale_and_loses_nothing(start, qapp, tmp_path, monkeypatch, caplog, steps):
    def memory():
        walk.settle()
        qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()
        return psutil.Process().memory_info().rss, sum(type(thing) is LanguageModel for thing in gc.get_objects())

    monkeypatch.setattr("inspector.gui.trace_tab.page.TYPING_PAUSE_MS", 1)
    monkeypatch.setattr("inspector.models.runtime.kernels.onednn_is_faster", lambda: False)  # its cache fills slowly
    walk = Walk(start, qapp, [tiny.save(tmp_path / name, name) for name in FAMILIES], tmp_path, monkeypatch)
    weights = {"type": 20, "trace": 20, "edit": 22, "undo": 12, "flip": 6, "cancel": 9, "switch_model": 4, "save": 5}
    for step, action in enumerate(walk.pick.choices([*weights, "close"], [*weights.values(), 1], k=steps)):
        getattr(walk, action)()
        walk.settle() if walk.pick.random() < 0.3 else walk.user.qtbot.wait(walk.pick.choice([0, 2, 20]))
        walk.check()
        if step == 0.4 * steps:
            early = memory()
    late = memory()
    assert late[0] < early[0] + 60e6  # each window that is opened leaves a few MB
    assert late[1] <= early[1]
    assert min(walk.checked["traces"], walk.checked["texts"]) > steps / 25
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]

    while walk.user.session.state.edits:
        walk.tab.stack.remove.trigger()
        walk.settle()
    original = tiny.network(walk.user.session.state.info.model_type).state_dict()
    assert walk.user.in_worker(lambda engine: tiny.changed(engine.stack.model, original)) == []
