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
        session, trace, texts = self.user.session, self.user.trace_tab.main.trace, self.tab.generations.comparisons
        if not session.state.info:
            return
        twin, reading = self.twins[session.state.info.model_type], session.reading
        twin.stack.arrange(session.state.edits, afresh=True)
        if texts and reading:
            expected = twin.generate(session.text, Decoding(5), subject=reading.prompt.subject or None)
            assert texts[0].prompt.text == session.text
            assert expected.startswith(texts[0].after)
            self.checked["texts"] += 1
        twin.stack.show(session.state.showing_edited)
        if trace:
            (likeliest,) = twin.predict(session.text, 1, subject=trace.prompt.subject)
            assert (trace.prompt.text, trace.model) == (session.text, twin.info.identity)
            assert trace.p_clean == pytest.approx(likeliest.probability, rel=1e-3)
            self.checked["traces"] += 1


def test_a_random_walk_shows_nothing_stale_and_loses_nothing(start, qapp, tmp_path, monkeypatch, caplog):
    def memory():
        walk.settle()
        qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()
        return psutil.Process().memory_info().rss, sum(type(each) is LanguageModel for each in gc.get_objects())

    monkeypatch.setattr("inspector.gui.trace_tab.page.TYPING_PAUSE_MS", 1)
    monkeypatch.setattr("inspector.models.runtime.kernels.onednn_is_faster", lambda: False)  # its cache fills slowly
    walk = Walk(start, qapp, [tiny.save(tmp_path / each, each) for each in FAMILIES], tmp_path, monkeypatch)
    weights = {"type": 20, "trace": 20, "edit": 22, "undo": 12, "flip": 6, "cancel": 9, "switch_model": 4, "save": 5}
    for step, action in enumerate(walk.pick.choices([*weights, "close"], [*weights.values(), 1], k=500)):
        getattr(walk, action)()
        walk.settle() if walk.pick.random() < 0.3 else walk.user.qtbot.wait(walk.pick.choice([0, 2, 20]))
        walk.check()
        if step == 200:
            early = memory()
    late = memory()
    assert late[0] < early[0] + 60e6  # each window that is opened leaves a few MB
    assert late[1] <= early[1]
    assert min(walk.checked["traces"], walk.checked["texts"]) > 20
    assert not [each for each in caplog.records if each.levelno >= logging.ERROR]

    while walk.user.session.state.edits:
        walk.tab.stack.remove.trigger()
        walk.settle()
    original = tiny.network(walk.user.session.state.info.model_type).state_dict()
    assert walk.user.in_worker(lambda engine: tiny.changed(engine.stack.model, original)) == []
