"""Seeded edits of real shapes, and GEOS's verdict on what satchel makes of them. Each command prints JSON.

stretches SEED A B      edits separate stretches of the same features in two files, and tells what should come of that
compare FILE EXPECTED   names the features whose shapes are not the expected ones
cover SEED SOURCE FILE  makes a coverage of the faces between some of a file's lines or rings
contend SEED A B        edits a coverage in two files around the same places, and keeps each of them whole
inspect FILE ORIGINAL   names a coverage's faults
"""

import json
import random
import sys
from collections import defaultdict
from itertools import combinations

from osgeo import gdal, ogr

ogr.UseExceptions()
gdal.PushErrorHandler("CPLQuietErrorHandler")


class Layer:
    def __init__(self, path, update=False):
        self.source = ogr.Open(path, update)
        self.layer = self.source.GetLayer(0)
        self.shapes = {
            feature.GetFID(): feature.GetGeometryRef().Clone() for feature in self.layer
        }

    def save(self, changed):
        """Saves shapes by their ids. None deletes a feature, and an id below zero adds one."""
        self.source.StartTransaction()
        for fid, shape in changed.items():
            if shape is None and fid > 0:
                self.layer.DeleteFeature(fid)
            elif shape is not None:
                feature = (
                    self.layer.GetFeature(fid)
                    if fid > 0
                    else ogr.Feature(self.layer.GetLayerDefn())
                )
                feature.SetGeometry(shape)
                (self.layer.SetFeature if fid > 0 else self.layer.CreateFeature)(
                    feature
                )
        self.source.CommitTransaction()


def first_path(shape):
    return first_path(shape.GetGeometryRef(0)) if shape.GetGeometryCount() else shape


def with_path(shape, points):
    """Returns a shape with other vertices in its first line or ring."""
    shape = shape.Clone()
    path = first_path(shape)
    path.Empty()
    for point in points:
        path.AddPoint_2D(*point)
    return shape


def respelt(chance, points, is_ring):
    """Starts a ring elsewhere or reverses it, as editors do."""
    if not is_ring:
        return points
    start = chance.randrange(len(points) - 1)
    points = points[start:-1] + points[: start + 1]
    return points[::-1] if chance.random() < 0.3 else points


def altered(chance, stretch, reach):
    def near(point):
        return (
            point[0] + chance.uniform(-reach, reach),
            point[1] + chance.uniform(-reach, reach),
        )

    return chance.choice(
        [[near(point) for point in stretch], stretch[1:], [near(stretch[0]), *stretch]]
    )


def stretches(seed, path_a, path_b):
    chance, a, b = random.Random(seed), Layer(path_a, True), Layer(path_b, True)
    edits_a, edits_b, expected, taken = {}, {}, {}, []
    for fid in chance.sample(sorted(a.shapes), len(a.shapes)):
        shape = a.shapes[fid]
        points, (west, east, south, north) = (
            first_path(shape).GetPoints(),
            shape.GetEnvelope(),
        )
        reach = max(east - west, north - south) * chance.choice([0.01, 0.1, 0.5])
        box = (west - reach, east + reach, south - reach, north + reach)
        # Features that meet could be tied, and then one's conflict would be the other's too.
        meets = any(
            box[0] <= t[1] and t[0] <= box[1] and box[2] <= t[3] and t[2] <= box[3]
            for t in taken
        )
        if (
            meets
            or not 10 <= len(points) <= len(set(points)) + 1
            or len(expected) == 300
        ):
            continue
        i, j, k, m = sorted(chance.sample(range(1, len(points) - 1), 4))
        one, other = (
            altered(chance, points[i:j], reach),
            altered(chance, points[k:m], reach),
        )
        is_ring = shape.GetDimension() == 2
        sides = [
            with_path(shape, respelt(chance, edited, is_ring))
            for edited in (
                points[:i] + one + points[j:],
                points[:k] + other + points[m:],
            )
        ]
        both = with_path(shape, points[:i] + one + points[j:k] + other + points[m:])
        if sides[0].IsValid() and sides[1].IsValid():
            taken.append(box)
            edits_a[fid], edits_b[fid] = sides
            hexes = [each.ExportToWkb().hex() for each in (*sides, both)]
            expected[fid] = {
                "a": hexes[0],
                "b": hexes[1],
                "both": hexes[2] if both.IsValid() else "",
            }
    a.save(edits_a)
    b.save(edits_b)
    return expected


def compare(path, expected):
    def same(got, want):
        return (
            got.Equals(want)
            or got.Normalize().ExportToWkb() == want.Normalize().ExportToWkb()
        )

    shapes = Layer(path).shapes
    with open(expected, encoding="utf-8") as file:
        return [
            fid
            for fid, want in json.load(file).items()
            if not same(
                shapes[int(fid)], ogr.CreateGeometryFromWkb(bytes.fromhex(want))
            )
        ]


def collection(kind, shapes):
    whole = ogr.Geometry(kind)
    for shape in shapes:
        whole.AddGeometry(shape)
    return whole


def cover(seed, source, path):
    given = Layer(source)
    shapes = [shape for shape in given.shapes.values() if shape.IsValid()]
    centre = random.Random(seed).choice(shapes).Centroid()
    lines = ogr.Geometry(ogr.wkbMultiLineString)
    for shape in sorted(shapes, key=centre.Distance)[:600]:
        for line in ogr.ForceToMultiLineString(shape):
            lines.AddGeometry(line)
    # The hull closes the ground between them, so that every border has two sides.
    lines.AddGeometry(lines.ConvexHull().Boundary())
    faces = lines.Union(lines).Polygonize()
    made = ogr.GetDriverByName("GPKG").CreateDataSource(path)
    layer = made.CreateLayer("faces", given.layer.GetSpatialRef(), ogr.wkbPolygon)
    made.StartTransaction()
    for face in faces:
        feature = ogr.Feature(layer.GetLayerDefn())
        feature.SetGeometry(face)
        layer.CreateFeature(feature)
    made.CommitTransaction()
    return faces.GetGeometryCount()


def rings_of(polygon):
    return [ring.GetPoints()[:-1] for ring in polygon]


def polygon_of(rings):
    polygon = ogr.Geometry(ogr.wkbPolygon)
    for points in rings:
        polygon.AddGeometry(
            with_path(ogr.Geometry(ogr.wkbLinearRing), [*points, points[0]])
        )
    return polygon


def faults(before, after):
    """Tells how some polygons fail to cover just the ground of others."""
    if not all(shape.IsValid() for shape in after):
        return ["a polygon is invalid"]
    was, now = (
        collection(ogr.wkbMultiPolygon, shapes).UnionCascaded()
        for shapes in (before, after)
    )
    # Sums of areas would differ by their rounding. These tests are exact, since no edit makes a vertex on an edge.
    overlaps = sum(
        a.Intersects(b) and not a.Touches(b) for a, b in combinations(after, 2)
    )
    return [
        fault
        for fault, found in (
            ("polygons overlap", overlaps),
            ("other ground is covered", was.SymDifference(now).Area()),
        )
        if found
    ]


class Surveyor:
    """Edits a coverage as with topological editing."""

    def __init__(self, chance, path):
        self.chance, self.file, self.changed = chance, Layer(path, True), {}
        self.shapes, self.owners = dict(self.file.shapes), defaultdict(set)
        self.index(self.shapes)

    def index(self, shapes):
        for fid, shape in shapes.items():
            for ring in rings_of(shape) if shape else []:
                for point in ring:
                    self.owners[point].add(fid)

    def around(self, point):
        present = (fid for fid in sorted(self.owners[point]) if self.shapes[fid])
        return [
            fid
            for fid in present
            if any(point in ring for ring in rings_of(self.shapes[fid]))
        ]

    def move(self, _fid, ring, i):
        point, share = ring[i], self.chance.uniform(0.05, 0.2)
        to = tuple(
            p + share * (q - p) - share * (r - p) / 3
            for p, q, r in zip(point, ring[i - 1], ring[i - 2], strict=True)
        )
        return {
            fid: polygon_of(
                [
                    [to if p == point else p for p in ring]
                    for ring in rings_of(self.shapes[fid])
                ]
            )
            for fid in self.around(point)
        }

    def merge(self, fid, ring, i):
        others = [
            other
            for other in self.around(ring[i])
            if other != fid and other in self.around(ring[i - 1])
        ]
        return (
            {fid: self.shapes[fid].Union(self.shapes[others[0]]), others[0]: None}
            if others
            else {}
        )

    def split(self, fid, ring, i):
        ring, j = ring[i:] + ring[:i], self.chance.randrange(len(ring))
        if not 2 <= j < len(ring) - 1:
            return {}
        return {
            fid: polygon_of([ring[: j + 1]]),
            min(-1, *self.shapes) - 1: polygon_of([ring[j:] + ring[:1]]),
        }

    def edit(self, fid):
        for _ in range(10 if self.shapes[fid] else 0):
            ring = rings_of(self.shapes[fid])[0]
            tool = self.chance.choice([self.move, self.move, self.merge, self.split])
            edits = tool(fid, ring, self.chance.randrange(len(ring)))
            after = [shape for shape in edits.values() if shape]
            before = [self.shapes[other] for other in edits if other in self.shapes]
            if (
                edits
                and all(shape.GetGeometryType() == ogr.wkbPolygon for shape in after)
                and not faults(before, after)
            ):
                self.shapes |= edits
                self.changed |= edits
                self.index(edits)
                return


def contend(seed, *paths):
    chance = random.Random(seed)
    surveyors = [Surveyor(chance, path) for path in paths]
    small = [
        fid
        for fid, shape in surveyors[0].shapes.items()
        if shape.GetGeometryCount() == 1 and first_path(shape).GetPointCount() < 60
    ]
    for fid in chance.sample(small, min(len(small) // 4, 40)):
        for surveyor in surveyors:
            for _ in range(chance.randint(1, 2)):
                surveyor.edit(fid)
    for surveyor in surveyors:
        surveyor.file.save(surveyor.changed)
    return [len(surveyor.changed) for surveyor in surveyors]


def inspect(path, original):
    was, now = (
        {shape.ExportToWkb().hex(): shape for shape in Layer(each).shapes.values()}
        for each in (original, path)
    )
    return faults(
        [was[key] for key in was.keys() - now.keys()],
        [now[key] for key in now.keys() - was.keys()],
    )


commands = {
    command.__name__: command
    for command in (stretches, compare, cover, contend, inspect)
}
print(json.dumps(commands[sys.argv[1]](*sys.argv[2:])))
