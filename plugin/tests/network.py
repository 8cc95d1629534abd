"""A central and a rival unit, which the tests run by the command line and edit through GDAL."""

import json
import re
import subprocess
from pathlib import Path

from osgeo import ogr, osr

ogr.UseExceptions()

SQUARE = "POLYGON ((2600000 1200000,2600100 1200000,2600100 1200100,2600000 1200100,2600000 1200000))"


def tree_at(metres):
    return f"POINT ({2600000 + metres} 1200050)"


class Site:
    def __init__(self, folder, database):
        self.folder, self.database = str(folder), str(database)

    def satchel(self, *arguments, typed=""):
        ran = subprocess.run(
            ["satchel", "--json", "-C", self.folder, *map(str, arguments)], input=typed, capture_output=True, text=True, check=False
        )
        assert ran.returncode in (0, 4), ran.stderr
        return json.loads(ran.stdout)

    def rows(self, sql):
        source = ogr.Open(self.database)
        result = source.ExecuteSQL(sql)
        rows = [tuple(feature.items().values()) for feature in result]
        source.ReleaseResultSet(result)
        return rows

    def shape(self, table, fid):
        source = ogr.Open(self.database)
        feature = source.GetLayer(table).GetFeature(fid)
        return feature.GetGeometryRef().ExportToWkt()

    def execute(self, sql):
        source = ogr.Open(self.database, 1)
        source.ExecuteSQL(sql)

    def reshape(self, table, fid, wkt):
        source = ogr.Open(self.database, 1)
        feature = source.GetLayer(table).GetFeature(fid)
        feature.SetGeometry(ogr.CreateGeometryFromWkt(wkt))
        source.GetLayer(table).SetFeature(feature)


class Network:
    def __init__(self, home, trees=8, plots=(SQUARE,), options=()):
        self.home = Path(home)
        self.stick = self.home / "stick" / "sync"
        self.stick.mkdir(parents=True)
        (self.home / "office").mkdir()
        self.central = Site(self.home / "hq", self.home / "office" / "survey.gpkg")
        _make_survey(self.central.database, trees, plots)
        self.central.satchel("init", "--db", self.central.database)
        self.central.satchel("layer", "add", "--all", "--attachments", "photo=DCIM", *options)
        self.rival = self.join("south")

    def invite(self, name):
        invite = self.home / f"{name}.invite"
        self.central.satchel("unit", "add", name, "--invite", invite)
        self.central.satchel("sync", self.stick)
        return invite

    def join(self, name, database=None):
        (self.home / name).mkdir()
        site = Site(self.home / name / "node", database or self.home / name / f"{name}.gpkg")
        site.satchel("join", self.invite(name), "--db", site.database)
        site.satchel("sync", self.stick)
        return site

    def serve(self, test):
        """Runs central's server until a test ends, and returns its address."""
        command = ["satchel", "-C", self.central.folder, "serve", "--listen", "127.0.0.1:0"]
        server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        test.addCleanup(server.communicate)
        test.addCleanup(server.terminate)
        return next(f"https://{found[0]}" for line in server.stdout if (found := re.search(r"127.0.0.1:[1-9]\d*", line)))

    def carry(self):
        """Takes the stick to the rival unit, and then to central."""
        self.rival.satchel("sync", self.stick)
        self.central.satchel("sync", self.stick)


def _make_survey(path, trees, plots):
    swiss = osr.SpatialReference()
    swiss.ImportFromEPSG(2056)
    source = ogr.GetDriverByName("GPKG").CreateDataSource(path)
    for name, kind, shapes in (
        ("trees", ogr.wkbPoint, [tree_at(10 * n) for n in range(1, trees + 1)]),
        ("plots", ogr.wkbPolygon, plots),
    ):
        layer = source.CreateLayer(name, swiss, kind)
        for column, of in (("name", ogr.OFTString), ("age", ogr.OFTInteger), ("photo", ogr.OFTString)):
            layer.CreateField(ogr.FieldDefn(column, of))
        for wkt in shapes:
            feature = ogr.Feature(layer.GetLayerDefn())
            feature["name"], feature["age"] = "oak", 10
            feature.SetGeometry(ogr.CreateGeometryFromWkt(wkt))
            layer.CreateFeature(feature)
