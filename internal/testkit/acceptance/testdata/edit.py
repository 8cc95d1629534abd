"""edit.py FILE a|b LAYER...: edits each layer through GDAL, and prints the counts as JSON.

Unit a edits the features at even places and b those at odd ones, so they never conflict.
"""
import json
import sys

from osgeo import gdal, ogr

gdal.UseExceptions()
ogr.UseExceptions()
path, unit, *names = sys.argv[1:]
turn = "ab".index(unit)
source = gdal.OpenEx(path, gdal.OF_VECTOR | gdal.OF_UPDATE, open_options=["LIST_ALL_TABLES=YES"])


def quote(text, mark="'"):
    return mark + text.replace(mark, mark * 2) + mark


def column(sql):
    result = source.ExecuteSQL(sql)
    values = [row.GetField(0) for row in result]
    source.ReleaseResultSet(result)
    return values


def shift(geometry):
    for i in range(geometry.GetGeometryCount()):
        shift(geometry.GetGeometryRef(i))
    for i in range(0 if geometry.GetGeometryCount() else geometry.GetPointCount()):
        x, y, z = geometry.GetX(i) + 0.25, geometry.GetY(i) + 0.125, geometry.GetZ(i)
        if geometry.Is3D():
            geometry.SetPoint(i, x, y, z)
        else:
            geometry.SetPoint_2D(i, x, y)


def change(feature, i):
    """Gives a field a value that it did not have, and that the other unit will not choose."""
    field = feature.GetFieldDefnRef(i)
    if field.GetType() == ogr.OFTString:
        feature.SetField(i, f"{unit}{feature.GetFID()}é"[: field.GetWidth() or None])
    else:
        feature.SetField(i, 101 + turn if feature.GetField(i) != 101 + turn else 103 + turn)


def parent(name, field, unused):
    """Returns a key that a foreign key may hold."""
    link = f'FROM pragma_foreign_key_list({quote(name)}) WHERE "from" = {quote(field)}'
    table, key = (quote(column(f'SELECT "{part}" AS name {link}')[0], '"') for part in ("table", "to"))
    taken = f"SELECT {quote(field, chr(34))} FROM {quote(name, chr(34))} WHERE {int(unused)}"
    keys = column(f"SELECT {key} || '' AS name FROM {table} WHERE {key} NOT IN ({taken}) ORDER BY 1")
    return keys[-turn]


def edit(name):
    layer, table = source.GetLayerByName(name), quote(name)
    done = {"Inserted": 0, "Updated": 0, "Deleted": 0}
    unique = column(f'SELECT c.name FROM pragma_index_list({table}) i, pragma_index_info(i.name) c WHERE i."unique"')
    foreign = column(f'SELECT "from" AS name FROM pragma_foreign_key_list({table})')
    referred = column(f"SELECT m.name || '' FROM sqlite_master m, pragma_foreign_key_list(m.name) f WHERE f.\"table\" = {table}")
    if column("SELECT name || '' FROM sqlite_master WHERE name = 'gpkgext_relations'"):
        referred += column(f"SELECT relation_name || '' FROM gpkgext_relations WHERE {table} IN (base_table_name, related_table_name)")
    fields = list(enumerate(layer.schema))
    plain = [i for kind in (ogr.OFTString, ogr.OFTReal, ogr.OFTInteger, ogr.OFTInteger64) for i, f in fields
             if f.GetType() == kind and f.GetSubType() == ogr.OFSTNone and f.GetName() not in unique + foreign
             and not f.GetName().lower().endswith("_id")]
    features = [feature for feature, _ in zip(layer, range(6))]
    layer.ResetReading()
    mine = features[turn::2]

    new = features[0].Clone() if features else ogr.Feature(layer.GetLayerDefn())
    new.SetFID(ogr.NullFID)
    for i, f in fields:
        if f.GetName() in foreign:
            new.SetField(i, parent(name, f.GetName(), f.GetName() in unique))
        elif f.GetName() in unique or not features and not f.IsNullable():
            change(new, i)
    layer.CreateFeature(new)
    done["Inserted"] += 1

    def save(feature, geometry_only):
        if layer.GetFIDColumn():
            layer.SetFeature(feature)
            return
        # GDAL updates a table with no primary key only through SQL.
        if geometry_only:
            target, wkb = layer.GetGeometryColumn(), feature.GetGeometryRef().ExportToIsoWkb().hex()
            value = f"CAST(x'47500001' || substr({quote(target, chr(34))}, 5, 4) || x'{wkb}' AS BLOB)"
        else:
            target, value = fields[plain[0]][1].GetName(), quote(feature.GetFieldAsString(plain[0]))
        source.ExecuteSQL(f"UPDATE {quote(name, chr(34))} SET {quote(target, chr(34))} = {value} WHERE rowid = {rowids[features.index(feature)]}")

    rowids = column(f"SELECT CAST(_rowid_ + 0 AS INTEGER) AS place FROM {quote(name, chr(34))} ORDER BY _rowid_ LIMIT 6")
    updated = set()
    if mine and plain:
        change(mine[0], plain[0])
        save(mine[0], False)
        updated.add(mine[0].GetFID())
    for feature in [f for f in mine[:2] if f.GetGeometryRef() and not f.GetGeometryRef().IsEmpty()][-1:]:
        shift(feature.GetGeometryRef())
        save(feature, True)
        updated.add(feature.GetFID())
    done["Updated"] = len(updated)
    # Deleting a parent would be a conflict, which other tests cover.
    if mine and mine[-1].GetFID() not in updated and not referred:
        if layer.GetFIDColumn():
            layer.DeleteFeature(mine[-1].GetFID())
        else:
            source.ExecuteSQL(f"DELETE FROM {quote(name, chr(34))} WHERE rowid = {rowids[features.index(mine[-1])]}")
        done["Deleted"] += 1
    return done


report = {name: edit(name) for name in names}
source = None
json.dump(report, sys.stdout)
