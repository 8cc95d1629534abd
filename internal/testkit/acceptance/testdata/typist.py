"""A person at QGIS, who keeps one layer in edit mode and saves when told to.

Each line of input is JSON: a source and provider to open, a feature to name, reshape or delete, a rollback, or none of these to save.
A layer that is opened as "grouped" is in a transaction group, a buffered one if QGIS has those.
The answer is what QGIS has complained of.
"""

import json
import sys
from pathlib import Path

from qgis.core import Qgis, QgsApplication, QgsGeometry, QgsProject, QgsVectorLayer


def group(layer):
    project = QgsProject.instance()
    if Qgis.QGIS_VERSION_INT < 32600:
        project.setAutoTransaction(True)
    else:
        project.setTransactionMode(Qgis.TransactionMode.BufferedGroups)
    project.addMapLayer(layer)


# These are the names that the desktop program has.
Path("/proc/self/comm").write_text("qgis")
application = QgsApplication([], False, "", "desktop")
application.setApplicationName("QGIS3")
application.initQgis()
said = []
for line in sys.stdin:
    step = json.loads(line)
    said.clear()
    if "source" in step:
        layer = QgsVectorLayer(step["source"], "layer", step["provider"])
        layer.raiseError.connect(said.append)
        # QGIS numbers the features of a table with a text key as it first reads them.
        list(layer.getFeatures())
        if "grouped" in step:
            group(layer)
        done = layer.startEditing()
    elif "delete" in step:
        done = layer.deleteFeature(step["fid"])
    elif "fid" in step:
        done = "name" not in step or layer.changeAttributeValue(step["fid"], layer.fields().indexOf("name"), step["name"])
        done &= "shape" not in step or layer.changeGeometry(step["fid"], QgsGeometry.fromWkt(step["shape"]))
    elif "rollback" in step:
        done = layer.rollBack(False)
    else:
        done = layer.commitChanges(False)
    print(json.dumps(" ".join(said if done else ["failed", *said, *layer.commitErrors()])), flush=True)
