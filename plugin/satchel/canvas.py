"""Draws over the user's map, and moves it, without adding to the project."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsGeometry,
    QgsProject,
    QgsRectangle,
)
from qgis.gui import QgsMapCanvas, QgsRubberBand
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor


@dataclass(frozen=True)
class Pen:
    colour: str
    width: int
    line: Qt.PenStyle
    icon: QgsRubberBand.IconType
    icon_size: int
    fill: Qt.BrushStyle = Qt.BrushStyle.NoBrush


# The versions differ in more than colour, and each is narrower than the one that it is drawn over.
BASE = Pen("#7c8892", 8, Qt.PenStyle.SolidLine, QgsRubberBand.IconType.ICON_CIRCLE, 22)
CENTRAL = Pen("#0b64a0", 4, Qt.PenStyle.SolidLine, QgsRubberBand.IconType.ICON_BOX, 18)
UNIT = Pen("#e06000", 3, Qt.PenStyle.DashLine, QgsRubberBand.IconType.ICON_DIAMOND, 16)
LOCKED = Pen("#c4161c", 2, Qt.PenStyle.DotLine, QgsRubberBand.IconType.ICON_X, 16, Qt.BrushStyle.BDiagPattern)

# A single point is shown at this scale, unless the map is closer already.
_POINT_SCALE = 5000


def to_map(canvas: QgsMapCanvas, shapes: Iterable[QgsGeometry], crs: QgsCoordinateReferenceSystem) -> list[QgsGeometry]:
    """Returns those of the shapes that can be drawn, in the map's system and without curves."""
    transform = QgsCoordinateTransform(crs, canvas.mapSettings().destinationCrs(), QgsProject.instance())
    drawable = []
    for shape in shapes:
        if not shape.isEmpty():
            copy = QgsGeometry(shape.constGet().segmentize())
            with suppress(QgsCsException):
                copy.transform(transform)
                drawable.append(copy)
    return drawable


def zoom(canvas: QgsMapCanvas, shapes: Iterable[QgsGeometry], crs: QgsCoordinateReferenceSystem) -> None:
    drawable = to_map(canvas, shapes, crs)
    if not drawable:
        return
    extent = QgsRectangle(drawable[0].boundingBox())
    for shape in drawable:
        box = shape.boundingBox()
        extent.combineExtentWith(box.xMinimum(), box.yMinimum())
        extent.combineExtentWith(box.xMaximum(), box.yMaximum())
    if extent.width() or extent.height():
        # A level line has no height, and the canvas would take that for no extent.
        extent.grow(0.3 * max(extent.width(), extent.height()))
        canvas.setExtent(extent)
    else:
        canvas.setCenter(extent.center())
        canvas.zoomScale(min(canvas.scale(), _POINT_SCALE))
    canvas.refresh()


class Overlay:
    """Shapes in one pen."""

    def __init__(self, canvas: QgsMapCanvas, pen: Pen) -> None:
        self._canvas, self._pen = canvas, pen
        self.bands: dict[object, QgsRubberBand] = {}

    def add(self, shapes: Iterable[QgsGeometry], crs: QgsCoordinateReferenceSystem) -> None:
        for shape in to_map(self._canvas, shapes, crs):
            for part in shape.asGeometryCollection():
                if part.type() not in self.bands:
                    self.bands[part.type()] = self._new_band(part)
                self.bands[part.type()].addGeometry(part, QgsCoordinateReferenceSystem(), False)
        for band in self.bands.values():
            band.updatePosition()
            band.setVisible(True)
            band.update()

    def clear(self) -> None:
        for band in self.bands.values():
            self._canvas.scene().removeItem(band)
        self.bands.clear()

    def _new_band(self, like: QgsGeometry) -> QgsRubberBand:
        band, pen = QgsRubberBand(self._canvas, like.type()), self._pen
        is_point = like.constGet().dimension() == 0
        band.setColor(QColor(pen.colour))
        band.setWidth(min(pen.width, 3) if is_point else pen.width)
        band.setLineStyle(Qt.PenStyle.SolidLine if is_point else pen.line)
        band.setBrushStyle(pen.fill)
        band.setIcon(pen.icon)
        band.setIconSize(pen.icon_size)
        return band
