"""Writes systems.txt and datums.txt from PROJ's copy of the EPSG dataset. It needs pyproj and numpy."""

import math
import re
import sqlite3
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
from pyproj.enums import PJType
from pyproj.transformer import TransformerGroup

# An extent is west, south, east and north. Its east is less than its west if it lies across 180 degrees.
Extent = tuple[float, float, float, float]
Shift = tuple[Extent, list[float]]

# The names that projections.go has for EPSG's methods.
METHODS = {
    "tm": [9807, 1111], "tm-south": [9808], "lambert": [9801, 9802, 1051, 1102], "albers": [9822], "cassini": [9806],
    "polar": [9810, 9829], "stereographic": [9809], "hotine": [9812], "hotine-centre": [9815], "azimuthal": [9820],
    "azimuthal-sphere": [1027], "mercator": [9804, 9805], "web": [1024], "equidistant": [1125, 9831, 9832],
    "polyconic": [9818], "krovak": [9819, 1041, 1042, 1043], "cylindrical": [9835], "nzmg": [9811], "urban": [1052],
}  # fmt: skip

# EPSG's parameters, in the order of a line: latitude, longitude, scale, easting, northing, the two parallels, azimuth and
# one that only some methods have. Of several codes, the first that a system has counts.
PARAMETERS = [
    [8821, 8801, 8811], [8802, 8812, 8822, 8833], [8805, 8815, 8819, 1038], [8806, 8816, 8826], [8807, 8817, 8827],
    [8823, 8832, 8818], [8824], [8813, 1036], [8814, 1039],
]  # fmt: skip

WGS84 = pyproj.CRS.from_epsg(4326)
CREDIT = "# Made by epsg.py from the EPSG Geodetic Parameter Dataset {}, owned by IOGP (https://epsg.org)."


def numbers(values: Iterable[float], digits: int = 12) -> str:
    return re.sub(r"( 0)+$", "", " ".join(f"{value + 0:.{digits}g}" for value in values))


def geocentric(system: Any, lon: Any, lat: Any) -> Any:
    a, b = system.ellipsoid.semi_major_metre, system.ellipsoid.semi_minor_metre
    normal = a * a / np.hypot(a * np.cos(lat), b * np.sin(lat))
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat) * (b / a) ** 2], 1) * normal[:, None]


def prime_meridian(system: Any) -> float:
    return float(system.prime_meridian.longitude * system.prime_meridian.unit_conversion_factor)


def fit(system: Any, operation: Any) -> list[float] | None:
    """Returns the one Helmert shift that does within a metre what an operation of any number of steps does."""
    west, south, east, north = np.radians(operation.area_of_use.bounds)
    grid = np.meshgrid(np.linspace(west, east + (east < west) * math.tau, 9), np.linspace(south, north, 9).clip(-1.55, 1.55))
    lon, lat = (axis.ravel() for axis in grid)
    unit = system.axis_info[0].unit_conversion_factor
    own_lon = (lon - prime_meridian(system) + math.pi) % math.tau - math.pi
    to_lon, to_lat = np.radians(operation.transform(own_lon / unit, lat / unit))
    if not np.isfinite(to_lon).all():
        return None
    start = geocentric(system, lon, lat)
    moved = geocentric(WGS84, to_lon, to_lat) - start
    eastwards = np.stack([-np.sin(lon), np.cos(lon), 0 * lon], 1)
    northwards = np.stack([-np.sin(lat) * np.cos(lon), -np.sin(lat) * np.sin(lon), np.cos(lat)], 1)
    # Heights do not count. Three translations, and three rotations in metres at the surface, move a point sideways.
    effect = np.vstack([np.hstack([way, np.cross(start, way) / 6378137]) for way in (eastwards, northwards)])
    wanted = np.concatenate([(moved * way).sum(1) for way in (eastwards, northwards)])
    for count, tolerance in (0, 0.2), (3, 0.1), (6, 1):
        values = np.linalg.lstsq(effect[:, :count], wanted, rcond=1e-5)[0]
        if np.abs(effect[:, :count] @ values - wanted).max() < tolerance:
            return [round(float(value), 2) for value in values]
    return None


def shifts_of(system: Any) -> list[Shift]:
    """Returns a geographic system's ways to WGS 84 that need no grid, the most exact first."""

    def rank(operation: Any) -> tuple[float, float]:
        west, south, east, north = operation.area_of_use.bounds
        return operation.accuracy if operation.accuracy >= 0 else math.inf, (north - south) * ((east - west) % 360 or 360)

    try:
        group = TransformerGroup(system, WGS84, always_xy=True, allow_ballpark=False)
    except IndexError:
        # pyproj fails like this if PROJ lacks the method of the best operation.
        return []
    operations = group.transformers
    shifts: list[Shift] = []
    for operation in sorted((each for each in operations if each.area_of_use), key=rank):
        extent, values = operation.area_of_use.bounds, fit(system, operation)
        if values is not None and all(extent != other for other, _ in shifts):
            shifts.append((extent, values))
    # A datum on the ellipsoid of WGS 84 for which EPSG has no operation at all is a modern, geocentric one.
    if not operations and abs(system.ellipsoid.semi_minor_metre - WGS84.ellipsoid.semi_minor_metre) < 0.5:
        return [((-180, -90, 180, 90), [])]
    return shifts


def overlap(a: Extent, b: Extent) -> bool:
    def starts_within(one: Extent, other: Extent) -> bool:
        return (one[0] - other[0]) % 360 <= ((other[2] - other[0]) % 360 or 360)

    return a[1] <= b[3] and b[1] <= a[3] and (starts_within(a, b) or starts_within(b, a))


def axes_of(system: Any) -> str:
    """Returns where x and y point. GeoPackage and PostGIS put east before north, whatever EPSG says."""
    letters = "".join(axis.direction[0] for axis in system.axis_info[:2])
    return "en" if letters in ("ne", "nn", "ss") else letters


def projection_of(system: Any) -> str | None:
    conversion = system.coordinate_operation
    method = next((name for name, codes in METHODS.items() if conversion.method_code in map(str, codes)), None)
    given = {}
    for parameter in conversion.params:
        value = parameter.value * parameter.unit_conversion_factor
        given[int(parameter.code or 0)] = math.degrees(value) if parameter.unit_category == "angular" else value
    if method == "mercator" and given.get(8801):
        return None
    if conversion.method_code == "1102":
        given[8823] = given[8824] = given[8801]
    values = [next((given[code] for code in codes if code in given), 0) for codes in PARAMETERS]
    return method and f"{method} {axes_of(system)} {numbers([system.axis_info[0].unit_conversion_factor, *values])}"


def systems(*kinds: Any) -> Iterator[tuple[int, Any]]:
    for kind in kinds:
        found = pyproj.database.query_crs_info("EPSG", kind, allow_deprecated=True)
        for _, code in sorted({(info.deprecated, int(info.code)) for info in found}):
            yield code, pyproj.CRS.from_epsg(code)


def names_of(datum: Any, database: sqlite3.Connection) -> str:
    """Returns a datum's own name and ESRI's, spelt as wkt.go looks for them."""
    query = "SELECT alt_name FROM alias_name WHERE table_name = 'geodetic_datum' AND code = ? AND source = 'ESRI'"
    names = [datum.name, *(name for (name,) in database.execute(query, [datum.to_json_dict().get("id", {}).get("code")]))]
    return " ".join(sorted({re.sub(r"^d_| ensemble$|[^a-z0-9]", "", name.lower()) for name in names}))


def main() -> None:
    warnings.simplefilter("ignore")
    pyproj.network.set_network_enabled(False)
    database = sqlite3.connect(Path(pyproj.datadir.get_data_dir(), "proj.db"))
    credit = CREDIT.format(pyproj.database.get_database_metadata("EPSG.VERSION"))
    datum_lines = [credit, "# A datum is a code, an ellipsoid, a prime meridian and names. Its shifts follow: an extent, and six values."]
    lines: dict[int, str] = {}
    datums: dict[int, list[Shift]] = {}
    for code, system in systems(PJType.GEOGRAPHIC_2D_CRS, PJType.GEOGRAPHIC_3D_CRS, PJType.PROJECTED_CRS):
        datum = system.geodetic_crs.to_json_dict().get("id", {}).get("code", code)
        if datum not in datums:
            base = system.geodetic_crs.to_2d()
            datums[datum] = shifts_of(base)
            shape = base.ellipsoid
            flattening = 1 - shape.semi_minor_metre / shape.semi_major_metre
            values = " ".join(f"{v:.12g}" for v in (shape.semi_major_metre, flattening, math.degrees(prime_meridian(base))))
            datum_lines.append(f"{datum} {values} {names_of(system.datum, database)}")
            datum_lines += [f"\t{numbers([*extent, *shift], 8)}" for extent, shift in datums[datum]]
        shifts = datums[datum]
        # A shift for another part of the world may be off by hundreds of metres.
        covered = not shifts or any(overlap(extent, system.area_of_use.bounds) for extent, _ in shifts)
        unit = math.degrees(system.axis_info[0].unit_conversion_factor)
        form = projection_of(system) if system.is_projected else f"geographic en {unit:.12g}"
        lines[code] = f"{datum} {form}" if form and covered else "0"
    for code, system in systems(PJType.COMPOUND_CRS):
        lines[code] = lines.get(system.sub_crs_list[0].to_epsg(), "0")
    heading = "# A system is a code, a datum, a method, its axes, its unit and its parameters. A datum of 0 marks one that is refused."
    here = Path(__file__).parent
    (here / "datums.txt").write_text("\n".join(datum_lines) + "\n")
    (here / "systems.txt").write_text("\n".join([credit, heading, *(f"{code} {lines[code]}" for code in sorted(lines))]) + "\n")


main()
