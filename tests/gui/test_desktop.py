import csv
import os
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QColor, QDropEvent, QImage
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QFileDialog,
    QListView,
    QListWidget,
    QMessageBox,
    QScrollArea,
    QTabBar,
    QWidget,
)

from inspector.facts.examples import examples
from inspector.gui.shell import preferences
from inspector.gui.shell.about import About
from inspector.gui.shell.disk_usage import DiskUse
from inspector.gui.style import theme
from inspector.gui.style.palette import DARK, LIGHT
from inspector.gui.widgets.figure import Figure
from inspector.storage.paths import cache_folder
from inspector.tracing.colours import ON_DARK, RAMPS, colours
from tests import tiny

# Machado, Oliveira and Fernandes (2009), on linear RGB.
VISIONS = {
    "ordinary": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
LUMINANCE = [0.2126, 0.7152, 0.0722]


def seen(colour, vision="ordinary"):
    rgb = np.array(QColor(colour).getRgb()[:3] if isinstance(colour, str) else colour) / 255
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    return np.clip(linear @ np.transpose(VISIONS[vision]), 0, 1)


@pytest.mark.parametrize("palette", [LIGHT, DARK])
@pytest.mark.parametrize("vision", VISIONS)
def test_text_is_readable_and_colours_stay_apart(palette, vision):
    papers = palette.surface, palette.background, palette.accent_pale
    pairs = [(paper, ink) for paper in papers for ink in (palette.text, palette.muted, palette.accent)]
    for pair in (
        *pairs,
        *palette.notices.values(),
        (palette.edited, palette.surface),
        (palette.added, palette.text),
        (palette.removed, palette.text),
    ):
        dark, light = sorted(seen(colour) @ LUMINANCE + 0.05 for colour in pair)
        assert light / dark >= 4.5, pair
    for group in palette.paths.values(), palette.languages.values(), palette.series[:2]:
        tones = [seen(colour, vision) ** (1 / 2.2) for colour in group]
        assert min(np.linalg.norm(one - other) for at, one in enumerate(tones) for other in tones[:at]) > 0.25
    for ramp in ON_DARK if palette.is_dark else RAMPS:
        steps = np.diff(seen(colours(ramp, np.linspace(0, 1, 9), palette.is_dark), vision) @ LUMINANCE)
        assert (steps > 0).all() if palette.is_dark else (steps < 0).all()


def corner(widget):
    return widget.grab().toImage().pixelColor(2, 2).name()


def test_the_theme_follows_the_system_unless_one_is_chosen(user, monkeypatch, start, folder):
    monkeypatch.setattr(theme, "system_is_dark", lambda: True)
    QApplication.styleHints().colorSchemeChanged.emit(Qt.ColorScheme.Dark)
    assert (corner(user.window.centralWidget()), corner(user.trace_tab.main.grids.viewport())) == (
        DARK.background,
        DARK.surface,
    )
    preferences.choose_theme("light")
    user.close()
    assert corner(start(folder).window.centralWidget()) == LIGHT.background


def test_every_plot_is_saved_in_every_format_on_white(user, tmp_path, monkeypatch):
    window, bench = user.window, user.window.bench_tab
    preferences.choose_theme("dark")
    user.edit("golf")
    bench.settings.sample.setValue(8)
    window.show_page(bench)
    user.click(bench.run)
    user.settle()
    bench.items.show_run(next(key for key, result in bench.stored.results.items() if result.about.is_text))
    kinds = set()
    for page in (
        user.trace_tab.main,
        user.trace_tab.severed,
        user.trace_tab.lens,
        user.edit_tab,
        bench.chart,
        bench.items,
    ):
        window.show_page(page)
        user.wait(lambda page=page: getattr(page, "entry", True))
        user.settle()
        for suffix in "png", "svg", "pdf", "csv":
            monkeypatch.setattr(
                QFileDialog, "getSaveFileName", lambda *_, suffix=suffix: (str(tmp_path / f"figure.{suffix}"), "")
            )
            window.exports.save_figure.trigger()
            assert window.notice.text().startswith("Wrote")
        figure = next(part for part in page.findChildren(QWidget) if isinstance(part, Figure) and part.isVisible())
        kinds.add(type(figure).__name__)
        image = QImage(str(tmp_path / "figure.png"))
        assert (image.width() > 3 * 300, image.pixelColor(30, 30).lightness() > 100) == (True, True)
        svg = ElementTree.parse(tmp_path / "figure.svg").getroot()
        tags = [element.tag.rpartition("}")[2] for element in svg.iter()]
        assert "text" in tags
        fonts = {text.get("font-family") for text in svg.iterfind(".//{*}text")}
        assert all(font.endswith(", sans-serif") for font in fonts)
        assert "image" not in tags or page is user.edit_tab
        assert b"/Font" in (tmp_path / "figure.pdf").read_bytes()
        with (tmp_path / "figure.csv").open(encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        assert len(rows) == len(figure.numbers()) > 1
        if page is user.trace_tab.main:
            said = " ".join(svg.itertext())
            assert f"{page.trace.prompt.text} → " in said
            assert str(window.session.weights) in said
            saved = [float(row["value"]) for row in rows if row["grid"] == "MLP"]
            assert saved == page.trace.grids["mlp"].effect.ravel().tolist()
    assert len(kinds) == 6
    window.exports.copy_figure.trigger()
    assert QApplication.clipboard().image().size() == image.size()
    assert corner(bench.items.histogram.viewport()) == DARK.surface


def test_a_presentation_has_large_type_and_no_controls_and_both_fit_a_small_screen(user):
    window, size = user.window, user.bar.text.fontMetrics().height()
    user.edit("golf")
    for presenting in True, False:
        window.presenting.setChecked(presenting)
        assert (window.menuBar().isHidden(), user.edit_tab.generations.mode.isVisible()) == (presenting, not presenting)
        assert (user.bar.text.fontMetrics().height() > 1.2 * size) == presenting
        assert (window.switch if presenting else user.bar.model_bar.switch).edited.isVisible()
        assert window.minimumSizeHint().width() <= 1280
        assert window.minimumSizeHint().height() <= 660


def test_everything_that_takes_the_focus_has_a_name_and_no_key_is_taken_twice(user):
    def is_part(widget):
        inner = isinstance(widget, QTabBar | QScrollArea | QListView) and not isinstance(widget, QListWidget)
        return (
            inner
            or widget.objectName().startswith("qt_")
            or isinstance(widget.parent(), QComboBox)
            or widget.focusProxy()
        )

    focusable = [
        widget
        for widget in user.window.findChildren(QWidget)
        if widget.focusPolicy() & Qt.FocusPolicy.TabFocus and not is_part(widget)
    ]
    unnamed = [
        widget
        for widget in focusable
        if not (widget.accessibleName() or (isinstance(widget, QAbstractButton) and widget.text()))
    ]
    assert [f"{type(widget).__name__} in {type(widget.parent()).__name__}" for widget in unnamed] == []
    keys = [action.shortcut().toString() for action in user.window.actions()]
    assert len(keys) == len(set(keys)) > 15


def drop(user, path):
    (data := QMimeData()).setUrls([QUrl.fromLocalFile(path)])
    user.window.dropEvent(
        QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
    )
    user.settle()


def test_dropped_files_go_where_they_belong_and_become_recent(user, tmp_path):
    other = tiny.inspector(seed=1)
    other.edit(tiny.PROMPT, "golf", keep_harmful=True)
    other.save_edits(tmp_path / "edits.safetensors")
    (tmp_path / "facts.csv").write_text("prompt,subject,target\nSo Rome is in,Rome,Asia\n")
    (tmp_path / "news.txt").write_text("Rome is old.")
    (tmp_path / "photo.jpg").write_bytes(b"")
    for path in (
        tiny.save(tmp_path / "other", seed=1),
        tmp_path / "edits.safetensors",
        tmp_path / "news.txt",
        tmp_path / "facts.csv",
    ):
        drop(user, path)
    user.window.opener.question.actions()[1].trigger()
    user.window.opener.question.close()
    user.settle()
    assert (user.session.state.info.identity, len(user.session.state.edits)) == (other.info.identity, 1)
    assert [spec.paths for spec in user.window.bench_tab.tasks.specs] == [(str(tmp_path / "news.txt"),)]
    assert [fact.target for fact in user.edit_tab.many.facts] == ["Asia"]
    drop(user, tmp_path / "photo.jpg")
    assert "cannot be opened" in user.window.notice.text()
    assert [path.name for path in preferences.recent()[:2]] == ["facts.csv", "news.txt"]


def test_the_layout_is_remembered(user, start, folder):
    user.window.resize(790, 700)
    user.window.show_page(user.window.bench_tab.ledger)
    height = user.window.height()
    user.close()
    later = start(folder).window
    assert (later.bench_tab.ledger.isVisible(), later.height()) == (True, height)


def test_caches_are_cleared_and_work_is_not(user, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.Yes)
    user.edit("golf")
    dialog = DiskUse(user.window)
    assert dialog.table.rows[0].size == sum(path.stat().st_size for path in cache_folder().rglob("*.safetensors")) > 0
    dialog.clear.click()
    assert (dialog.table.rows[0].size, os.listdir(cache_folder())) == (0, [])  # noqa: PTH208
    dialog.table.selectRow(2)
    assert dialog.table.current.size > 0
    assert not dialog.clear.isEnabled()
    assert "Meng, Bau" in About(user.window).text.toPlainText()


def test_the_gallery_marks_what_the_live_weights_know(user):
    gallery, example = user.bar.gallery, examples()[0]
    for _ in "original", "edited":
        user.click(user.bar.examples)
        user.settle()
        assert gallery.buttons[example].text().startswith("✓" if gallery.known[example].said else "✗")
        gallery.buttons[example].click()
        assert gallery.known[example].probability == pytest.approx(user.edit(example.answer).p_target_before, rel=1e-3)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has desktop entries")
def test_the_menu_entry_is_installed_and_removed(run, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert run("install-desktop").count("Wrote") == 4
    (entry,) = tmp_path.glob("applications/*.desktop")
    assert f'Exec="{sys.executable}" -P -m inspector open %F' in entry.read_text()
    assert ElementTree.parse(next(tmp_path.glob("metainfo/*"))).findtext("launchable") == entry.name
    run("install-desktop", "--remove")
    assert not list(tmp_path.rglob("org.lminspector*"))
