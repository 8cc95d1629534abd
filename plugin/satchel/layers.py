"""Ties satchel's layers and keys to the open project's layers and features."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from urllib.parse import unquote, urlsplit

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsDataSourceUri,
    QgsExpression,
    QgsFeature,
    QgsFeatureRequest,
    QgsGeometry,
    QgsMapLayer,
    QgsProject,
    QgsProviderRegistry,
    QgsVectorLayer,
)

from .model import Layer
from .nodes import Node


def _file_parts(layer: QgsMapLayer) -> dict[str, str]:
    return dict(QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()))


def reads(layer: QgsMapLayer, node: Node) -> bool:
    """Says whether a layer comes from the node's database."""
    if node.is_postgres:
        if layer.providerType() != "postgres":
            return False
        uri, url = QgsDataSourceUri(layer.source()), urlsplit(node.database)
        # A service hides its database, and one host has many names.
        return uri.database() in ("", unquote(url.path[1:])) and uri.port() in ("", str(url.port or uri.port()))
    if layer.providerType() not in ("ogr", "gdal"):
        return False
    path = _file_parts(layer).get("path", "")
    try:
        # The names are compared first, since a base map may lie on a share that does not answer.
        return os.path.basename(path).lower() == os.path.basename(node.database).lower() and os.path.samefile(path, node.database)
    except OSError:
        return False


def of_node(node: Node) -> list[QgsMapLayer]:
    return [layer for layer in QgsProject.instance().mapLayers().values() if reads(layer, node)]


def vectors_of(node: Node) -> list[QgsVectorLayer]:
    return [layer for layer in of_node(node) if isinstance(layer, QgsVectorLayer)]


def shows(layer: QgsVectorLayer, synced: Layer) -> bool:
    """Says whether one of the node's layers is a synced layer's table."""
    if layer.providerType() == "postgres":
        uri = QgsDataSourceUri(layer.source())
        return bool(uri.table() == synced["table"] and uri.schema() in ("", synced.get("schema")))
    # The source of a file with one table may not name it.
    names = [_file_parts(layer).get("layerName")]
    if not names[0] and layer.isValid():
        separator = layer.dataProvider().sublayerSeparator()
        names = [entry.split(separator)[1] for entry in layer.dataProvider().subLayers()[:1]]
    return any(name and name.lower() == synced["table"].lower() for name in names)


def crs_of(synced: Layer) -> QgsCoordinateReferenceSystem:
    text = synced.get("crs", "")
    return QgsCoordinateReferenceSystem(text) if text.startswith("EPSG:") else QgsCoordinateReferenceSystem.fromWkt(text)


def shape_of(row: dict[str, object] | None, synced: Layer) -> QgsGeometry:
    """Returns a row's geometry, which is null if there is none."""
    wkt = (row or {}).get(synced.get("geometry", ""))
    return QgsGeometry.fromWkt(wkt) if isinstance(wkt, str) else QgsGeometry()


def key_of(feature: QgsFeature, synced: Layer) -> str:
    """Spells a feature's key as satchel does. A table with no key of its own goes by its rowid."""
    return ",".join(str(feature[column]) for column in synced["key"]) or str(feature.id())


def features(layer: QgsVectorLayer, synced: Layer, keys: Iterable[str]) -> Iterator[tuple[str, QgsFeature]]:
    """Yields the saved features that have some keys, each with its key."""
    wanted = set(keys)
    if not wanted or not layer.isValid():
        return
    request = QgsFeatureRequest()
    if not synced["key"]:
        request.setFilterFids([int(key) for key in wanted])
    else:
        request.setFilterExpression(_first_column_in(layer, synced, wanted))
    for feature in layer.dataProvider().getFeatures(request):
        key = key_of(feature, synced)
        if key in wanted:
            yield key, feature


def _first_column_in(layer: QgsVectorLayer, synced: Layer, keys: set[str]) -> str:
    first = synced["key"][0]
    values = keys
    if len(synced["key"]) > 1:
        # A value may itself hold commas, so any of them may end the first column.
        values = {key[:at] for key in keys for at, letter in enumerate(key) if letter == ","}
    index = layer.fields().lookupField(first)
    numeric = index >= 0 and layer.fields().at(index).isNumeric()
    literals = (value if numeric and value.lstrip("-").isdigit() else QgsExpression.quotedString(value) for value in values)
    return f"{QgsExpression.quotedColumnRef(first)} IN ({','.join(literals)})"
