"""read.py FILE...: prints, as JSON, what GDAL finds in each GeoPackage."""
import hashlib
import json
import re
import sys

from osgeo import gdal, ogr


def definition(layer):
    crs, fields = layer.GetSpatialRef(), layer.GetLayerDefn()
    lines = [layer.GetFIDColumn(), layer.GetGeometryColumn(), str(layer.GetGeomType()), crs.ExportToWkt() if crs else ""]
    for f in map(fields.GetFieldDefn, range(fields.GetFieldCount())):
        lines.append(repr((f.GetName(), f.GetType(), f.GetSubType(), f.GetWidth(), f.IsNullable(), f.IsUnique(), f.GetDefault())))
    return lines


def touches(geometry, box):
    w, s, e, n = box
    return geometry.Intersects(ogr.CreateGeometryFromWkt(f"POLYGON(({w} {s},{e} {s},{e} {n},{w} {n},{w} {s}))"))


def read_layer(layer):
    count, rows, shapes = layer.GetFeatureCount(), [], {}
    for feature in layer:
        geometry = feature.GetGeometryRef()
        values = [feature.GetFieldAsString(i) if feature.IsFieldSetAndNotNull(i) else None for i in range(feature.GetFieldCount())]
        digest = hashlib.sha256(ascii(values).encode() + (bytes(geometry.ExportToIsoWkb()) if geometry else b""))
        rows.append(f"{feature.GetFID()} {digest.hexdigest()}")
        if geometry and not geometry.IsEmpty():
            shapes[feature.GetFID()] = (geometry.GetEnvelope(), geometry.Clone())
    result = {"Definition": definition(layer), "Rows": sorted(rows), "Count": count, "Boxes": [], "Covered": True}
    if not shapes:
        return result
    w, e, s, n = (pick(envelope[i] for envelope, _ in shapes.values()) for i, pick in enumerate((min, max, min, max)))
    # Writers round the extent.
    slack = 1e-5 * max(1, abs(w), abs(e), abs(s), abs(n))
    extent = layer.GetExtent()
    result["Covered"] = extent[0] <= w + slack and extent[1] >= e - slack and extent[2] <= s + slack and extent[3] >= n - slack
    x, y = w + (e - w) * 0.4871, s + (n - s) * 0.5317
    # GDAL skips the index for a box that holds the whole layer, so each takes a part.
    for box in ((w - 1, s - 1, x, n + 1), (x, s - 1, e + 1, y), (x, y, e + 1, n + 1)):
        inside = {fid for fid, (b, _) in shapes.items() if box[0] <= b[0] and b[1] <= box[2] and box[1] <= b[2] and b[3] <= box[3]}
        near = {fid for fid, (b, _) in shapes.items() if box[0] <= b[1] and b[0] <= box[2] and box[1] <= b[3] and b[2] <= box[3]}
        layer.SetSpatialFilterRect(*box)
        filtered = [feature.GetFID() for feature in layer]
        # A filter may return a feature of which only the envelope touches the box.
        scanned = [fid for fid in near if fid in inside or fid in filtered or touches(shapes[fid][1], box)]
        result["Boxes"].append({"Filtered": sorted(filtered), "Scanned": sorted(scanned)})
    return result


def read(path):
    warnings = set()
    # GDAL names only the first record with a fault, and an edit may have mended that one.
    first_record = re.compile(r"record \d+ (in column [^,]+), [^,]+")
    gdal.PushErrorHandler(lambda level, number, message: warnings.add(first_record.sub(r"a record \1", message.replace(path, "FILE"))))
    # Some warnings come only when a file is opened for editing.
    source = gdal.OpenEx(path, gdal.OF_VECTOR | gdal.OF_UPDATE)
    for i in range(source.GetLayerCount()):
        source.GetLayer(i).GetLayerDefn()
    source = None
    source = gdal.OpenEx(path, gdal.OF_VECTOR)
    layers = {layer.GetName(): read_layer(layer) for layer in map(source.GetLayer, range(source.GetLayerCount()))}
    gdal.PopErrorHandler()
    return {"Warnings": sorted(warnings), "Layers": layers}


json.dump([read(path) for path in sys.argv[1:]], sys.stdout)
