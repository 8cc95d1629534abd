"""Says where PROJ puts some points of every nth EPSG system, by each of its operations: proj.py N FIRST [CODE]..."""

import functools
import json
import math
import sys
import warnings

import pyproj
from pyproj.enums import PJType
from pyproj.transformer import TransformerGroup

warnings.simplefilter("ignore")
pyproj.network.set_network_enabled(False)
KINDS = [PJType.GEOGRAPHIC_2D_CRS, PJType.GEOGRAPHIC_3D_CRS, PJType.PROJECTED_CRS, PJType.COMPOUND_CRS]
codes = sorted({int(info.code) for info in pyproj.database.query_crs_info("EPSG", KINDS, allow_deprecated=True)})


def wkt(system, version):
    try:
        return system.to_wkt(version)
    except pyproj.exceptions.CRSError:
        return ""


@functools.cache
def operations(system):
    """PROJ's guess of no shift counts only for a datum on the ellipsoid of WGS 84 that has no other operation."""
    found = TransformerGroup(system, 4326, always_xy=True, allow_ballpark=False).transformers
    if not found and abs(system.ellipsoid.semi_minor_metre - 6356752.3) < 0.5:
        found = TransformerGroup(system, 4326, always_xy=True).transformers
    return found


def distance(operation, lon, lat):
    """Returns about how many degrees a place lies outside of an operation's area of use."""
    west, south, east, north = operation.area_of_use.bounds if operation.area_of_use else (-180, -90, 180, 90)
    width = (east - west) % 360 or 360
    aside = abs(math.remainder(lon - west - width / 2, 360)) - width / 2
    return math.hypot(max(0, aside) * math.cos(math.radians(lat)), max(0, south - lat, lat - north))


def points(system):
    """Yields the middle of the area of use, and places near its corners. Only the operations for each place count."""
    west, south, east, north = system.area_of_use.bounds
    datum = system.geodetic_crs.to_2d()
    projection = pyproj.Transformer.from_crs(datum, system.to_2d(), always_xy=True)
    for across, up in (0.5, 0.5), (0.05, 0.05), (0.95, 0.05), (0.05, 0.95), (0.95, 0.95):
        lon, lat = math.remainder(west + across * ((east - west) % 360 or 360), 360), south + up * (north - south)
        ranked = sorted(operations(datum), key=lambda each: distance(each, lon, lat))
        local = [each for each in ranked if distance(each, lon, lat) <= distance(ranked[0], lon, lat) + 0.05]
        for first in local[:1]:
            at = projection.transform(*first.transform(lon, lat, direction="INVERSE"))
            own = projection.transform(*at, direction="INVERSE")
            places = [place for place in (each.transform(*own) for each in local) if math.isfinite(place[0])]
            if places:
                yield {"at": at, "places": places}


step, first, *named = map(int, sys.argv[1:])
for code in sorted(set(codes[first::step] + named)):
    system = pyproj.CRS.from_epsg(code)
    answer = {"code": code, "name": system.name, "gdal": wkt(system, "WKT1_GDAL"), "esri": wkt(system, "WKT1_ESRI"), "points": []}
    try:
        answer["points"] = list(points(system))
    except (pyproj.exceptions.ProjError, IndexError):
        pass  # PROJ has no operation either.
    print(json.dumps(answer), flush=True)
