"""Prints datums.txt from PROJ's copy of the EPSG dataset: python3 datums.py > datums.txt"""
import math
import sqlite3
from typing import Any

db = sqlite3.connect("file:/usr/share/proj/proj.db?mode=ro", uri=True)
size = dict(db.execute("SELECT code, conv_factor FROM unit_of_measure WHERE auth_name = 'EPSG'"))
best: dict[int, tuple[Any, ...]] = {}
for crs, method, accuracy, south, north, west, east, length, angle, scale, *v in db.execute("""
    SELECT source_crs_code, method_code, accuracy, south_lat, north_lat, west_lon, east_lon,
        translation_uom_code, rotation_uom_code, scale_difference_uom_code, tx, ty, tz, rx, ry, rz, scale_difference
    FROM helmert_transformation h
    JOIN usage u ON object_table_name = 'helmert_transformation' AND object_auth_name = h.auth_name AND object_code = h.code
    JOIN extent e ON e.auth_name = extent_auth_name AND e.code = extent_code
    WHERE h.auth_name = 'EPSG' AND target_crs_code = 4326 AND NOT h.deprecated AND method_code IN (9603, 9606, 9607)
    ORDER BY h.code"""):
    shift = [x * size[length] for x in v[:3]]
    if method != 9603:
        turn = math.degrees(size[angle]) * 3600 * (-1 if method == 9607 else 1)
        shift += [x * turn for x in v[3:6]] + [v[6] * size[scale] * 1e6]
    rank = (-(north - south) * ((east - west) % 360 or 360), accuracy or 0)
    # Of equals, the newest stands.
    if crs not in best or rank <= best[crs][0]:
        best[crs] = rank, shift

print("# Made by datums.py from the EPSG Geodetic Parameter Dataset, owned by IOGP (https://epsg.org).")
print("# A geographic system's code, and the TOWGS84 values of its shift that covers the most ground.")
for crs, (_, shift) in sorted(best.items()):
    if any(shift):
        print(crs, ",".join(f"{x + 0:.7g}" for x in shift))
