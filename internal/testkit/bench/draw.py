"""Makes and edits, through GDAL, the benchmark's layers that plain SQL cannot."""

import array
import os
import random
import sys

from osgeo import ogr, osr


def add_layers(source: ogr.DataSource, count: int) -> None:
    """Adds layers of one point each."""
    system = osr.SpatialReference()
    system.ImportFromEPSG(4326)
    for i in range(count):
        layer = source.CreateLayer(f"l{i}", system, ogr.wkbPoint)
        layer.CreateField(ogr.FieldDefn("name"))
        feature = ogr.Feature(layer.GetLayerDefn())
        feature.SetGeometry(ogr.CreateGeometryFromWkt("POINT (1 2)"))
        layer.CreateFeature(feature)


def add_lines(source: ogr.DataSource) -> None:
    """Adds five lines of 30 MB."""
    vertices = 1_875_000
    layer = source.CreateLayer("t", None, ogr.wkbLineString)
    for _ in range(5):
        ordinates = array.array("d", (i / 1e5 + random.random() for i in range(2 * vertices)))
        feature = ogr.Feature(layer.GetLayerDefn())
        feature.SetGeometry(ogr.CreateGeometryFromWkb(b"\1\2\0\0\0" + vertices.to_bytes(4, "little") + ordinates.tobytes()))
        layer.CreateFeature(feature)


def move_vertices(source: ogr.DataSource, x: int) -> None:
    """Moves one vertex of each line."""
    layer = source.GetLayer("t")
    for fid in range(1, 6):
        feature = layer.GetFeature(fid)
        feature.GetGeometryRef().SetPoint_2D(1000, x, 0)
        layer.SetFeature(feature)


def main(what: str, target: str, number: int) -> None:
    """Lines are added if the number is 0, and else moved there."""
    ogr.UseExceptions()
    random.seed(0)
    exists = target.startswith("PG:") or os.path.exists(target)
    source = ogr.Open(target, 1) if exists else ogr.GetDriverByName("GPKG").CreateDataSource(target)
    if what == "layers":
        add_layers(source, number)
    elif number == 0:
        add_lines(source)
    else:
        move_vertices(source, number)


main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
