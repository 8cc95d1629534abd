"""A person at QGIS, who keeps one layer in edit mode and saves when told to.

Each line of input is JSON: a source and provider to open, or a name to type into a feature, or neither to save.
"""

import json
import sys
from pathlib import Path

from qgis.core import QgsApplication, QgsVectorLayer

# These are the names that the desktop program has.
Path("/proc/self/comm").write_text("qgis")
application = QgsApplication([], False, "", "desktop")
application.setApplicationName("QGIS3")
application.initQgis()
for line in sys.stdin:
    step = json.loads(line)
    if "source" in step:
        layer = QgsVectorLayer(step["source"], "layer", step["provider"])
        done = layer.startEditing()
    elif "name" in step:
        done = layer.changeAttributeValue(step["fid"], layer.fields().indexOf("name"), step["name"])
    else:
        done = layer.commitChanges(False)
    print(json.dumps(done), flush=True)
