"""crew.py FILE NAME: a crew's QGIS, which stays open and in edit mode.

For each number that it reads, it adds that many trees with two visits each, saves them,
and leaves one more edit unsaved. It then prints the fid of each of its trees as JSON.
"""

import json
import sys

from qgis.core import (
    QgsApplication,
    QgsGeometry,
    QgsPointXY,
    QgsProject,
    QgsVectorLayer,
    QgsVectorLayerUtils,
)

path, crew = sys.argv[1:]
application = QgsApplication([], False)
application.initQgis()
trees, visits = (QgsVectorLayer(f"{path}|layername={name}", name, "ogr") for name in ("trees", "visits"))
QgsProject.instance().addMapLayers([trees, visits])


def add(layer, geometry, **values):
    attributes = {layer.fields().indexOf(name): value for name, value in values.items()}
    assert layer.addFeature(QgsVectorLayerUtils.createFeature(layer, geometry, attributes))


def save(layer):
    assert layer.commitChanges(False), layer.commitErrors()


def own_trees():
    return {tree["name"]: tree.id() for tree in trees.getFeatures(f"name LIKE '{crew} %'")}


assert trees.startEditing() and visits.startEditing()
made = 0
for line in sys.stdin:
    save(trees)
    names = [f"{crew} {made + i}" for i in range(int(line))]
    made += len(names)
    for name in names:
        add(trees, QgsGeometry.fromPointXY(QgsPointXY(made % 90, 1)), name=name)
    save(trees)
    fids = own_trees()
    for name in names * 2:
        add(visits, QgsGeometry(), name=name, objekt=fids[name])
    save(visits)
    if names:
        trees.changeAttributeValue(fids[names[0]], trees.fields().indexOf("note"), names[0])
    print(json.dumps(fids), flush=True)
