"""Getting a plot out: as PNG, SVG or PDF, to the clipboard, and its numbers as CSV."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate

from PySide6.QtCore import QBuffer, QMarginsF, QRect, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import (
    QFontInfo,
    QFontMetrics,
    QGuiApplication,
    QImage,
    QPageSize,
    QPaintDevice,
    QPainter,
    QPdfWriter,
)
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QWidget

from inspector.errors import InspectorError
from inspector.gui.style import theme
from inspector.gui.widgets.markup import html
from inspector.storage.files import write_atomically, write_csv

TYPES = "PDF (*.pdf);;SVG (*.svg);;PNG (*.png);;Its numbers (*.csv)"
DPI = 96
METRES_PER_INCH = 0.0254
SHARPNESS = 3  # a PNG's pixels for each of the window's
MARGIN = 8
MAX_PIXELS = 100e6
WRAPPED = Qt.TextFlag.TextWordWrap

type Numbers = Sequence[Mapping[str, object]]


class Figure:
    """A widget that paints a result, and can paint it again in other colours."""

    shown: Callable[[], None] | None = None  # the last call of a `remembered` method
    caption = ""  # stands above it outside the window, where nothing else says what it shows

    def numbers(self) -> Numbers:
        raise NotImplementedError

    def extent(self) -> QSize:
        raise NotImplementedError

    def draw(self, painter: QPainter) -> None:
        raise NotImplementedError

    def restyle(self) -> None:
        if self.shown:
            self.shown()

    @contextmanager
    def _on_paper(self) -> Iterator[QSize]:
        try:
            with theme.on_paper():
                self.restyle()
                yield self.extent() + QSize(2 * MARGIN, 2 * MARGIN + self._caption_height())
        finally:
            self.restyle()

    def _caption_height(self) -> int:
        if not self.caption:
            return 0
        room = QRect(0, 0, self.extent().width(), 0)
        return QFontMetrics(QGuiApplication.font()).boundingRect(room, WRAPPED, self.caption).height()

    def _paint(self, device: QPaintDevice, size: QSize) -> None:
        with QPainter(device) as painter:
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.TextAntialiasing)
            painter.fillRect(QRect(0, 0, size.width(), size.height()), theme.now.surface)
            painter.translate(MARGIN, MARGIN)
            painter.setPen(theme.now.text)
            caption_height = self._caption_height()
            painter.drawText(QRect(0, 0, self.extent().width(), caption_height), WRAPPED, self.caption)
            painter.translate(0, caption_height)
            self.draw(painter)

    def as_image(self) -> QImage:
        with self._on_paper() as size:
            sharpness = SHARPNESS if size.width() * size.height() * SHARPNESS**2 < MAX_PIXELS else 1
            image = QImage(size * sharpness, QImage.Format.Format_RGB32)
            image.setDevicePixelRatio(sharpness)
            self._paint(image, size)
        image.setDevicePixelRatio(1)
        dots = round(DPI * sharpness / METRES_PER_INCH)
        image.setDotsPerMeterX(dots)
        image.setDotsPerMeterY(dots)
        return image

    def as_bytes(self, suffix: str) -> bytes:
        buffer = QBuffer()
        buffer.open(QBuffer.OpenModeFlag.WriteOnly)
        if suffix == ".png":
            self.as_image().save(buffer, "PNG")  # type: ignore[call-overload]
        else:
            with self._on_paper() as size:
                device = _svg(buffer, size) if suffix == ".svg" else _pdf(buffer, size)
                self._paint(device, size)
        content = bytes(buffer.data().data())
        return _with_real_font(content) if suffix == ".svg" else content

    def save(self, path: Path) -> None:
        suffix = path.suffix.lower()
        if suffix == ".csv":
            write_csv(path, self.numbers())
        elif suffix in (".png", ".svg", ".pdf"):
            write_atomically(path, self.as_bytes(suffix))
        else:
            raise InspectorError(f"A figure is saved as .pdf, .svg, .png or .csv, not as “{path.name}”.")


def set_captions(page: QWidget, text: str) -> None:
    for widget in page.findChildren(QWidget):
        if isinstance(widget, Figure):
            widget.caption = text


def _svg(buffer: QBuffer, size: QSize) -> QPaintDevice:
    svg = QSvgGenerator()
    svg.setOutputDevice(buffer)
    svg.setResolution(DPI)
    svg.setSize(size)
    svg.setViewBox(QRectF(0, 0, size.width(), size.height()))
    svg.setTitle("LM Inspector")
    svg.setDescription("")
    return svg


def _with_real_font(svg: bytes) -> bytes:
    """Qt writes its own alias, such as "Sans Serif", which viewers do not know and replace by a serif."""
    font = QGuiApplication.font()
    families = html(t"'{QFontInfo(font).family()}', Helvetica, Arial, sans-serif")
    return svg.replace(f'font-family="{font.family()}"'.encode(), f'font-family="{families}"'.encode())


def _pdf(buffer: QBuffer, size: QSize) -> QPaintDevice:
    pdf = QPdfWriter(buffer)
    pdf.setResolution(DPI)
    pdf.setPageSize(QPageSize(QSizeF(size) / DPI, QPageSize.Unit.Inch, "", QPageSize.SizeMatchPolicy.ExactMatch))
    pdf.setPageMargins(QMarginsF())
    return pdf


class SceneFigure(Figure):
    """One that is a pyqtgraph view."""

    def extent(self: Any) -> QSize:
        size: QSize = self.viewport().size()
        return size

    def draw(self: Any, painter: QPainter) -> None:
        self.centralWidget.layout.activate()
        self.scene().prepareForPaint()
        area = self.viewport().rect()
        self.scene().render(painter, QRectF(area), self.mapToScene(area).boundingRect())


def remembered[F: Figure, **P](show: Callable[Concatenate[F, P], None]) -> Callable[Concatenate[F, P], None]:
    """Marks the method that draws a figure from its data."""

    @wraps(show)
    def call(self: F, /, *arguments: P.args, **options: P.kwargs) -> None:
        self.shown = lambda: show(self, *arguments, **options)
        self.shown()

    return call
