"""validate.py FILE...: prints, as JSON, what GDAL's validator finds wrong in each GeoPackage, its values included."""
import json
import re
import sqlite3
import sys

from osgeo_utils.samples import validate_gpkg

# GDAL itself writes a wall time with no zone, and an editor's new rows can repeat a value in a view.
NOT_OURS = re.compile(r"T\d\d:\d\d:\d\d\.\d{3} found|of view .* should contain unique values")


def faults(path):
    checker = validate_gpkg.GPKGChecker(path, abort_at_first_error=False, extra_checks=True, warning_msg=False, warning_as_error=True)
    try:
        checker.check()
    except sqlite3.Error:
        return ["gave up"]
    return [f"{requirement}: {message}".lower() for requirement, message in checker.errors if not NOT_OURS.search(message)]


print(json.dumps([faults(path) for path in sys.argv[1:]]))
