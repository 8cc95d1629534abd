"""A person at QGIS who works with a whole project.

Each line of input is JSON with "do" and its arguments. "build" saves a project as an administrator would set one up.
"open" reports what a project holds, draws it, and enters features through its forms. "style" opens a layer by itself.
"""

import faulthandler
import json
import os
import sys

from qgis.core import (
    QgsAction,
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsDefaultValue,
    QgsEditorWidgetSetup,
    QgsExpressionContext,
    QgsExpressionContextUtils,
    QgsGeometry,
    QgsLayoutItemMap,
    QgsLayoutItemPicture,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsPrintLayout,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
    QgsRelation,
    QgsRenderContext,
    QgsSvgMarkerSymbolLayer,
    QgsVectorLayer,
    QgsVectorLayerUtils,
)
from qgis.gui import (
    QgsAttributeEditorContext,
    QgsAttributeForm,
    QgsEditorWidgetWrapper,
    QgsExternalResourceWidget,
    QgsGui,
    QgsMapCanvas,
    QgsMessageBar,
)
from qgis.PyQt.QtCore import QSize


def build(project, question):
    home = question["home"]
    project.setCrs(QgsCoordinateReferenceSystem("EPSG:4326"))
    layers = {name: QgsVectorLayer(source, name, question["provider"]) for name, source in question["sources"].items()}
    for name, (provider, source) in question["files"].items():
        layers[name] = (QgsVectorLayer if provider == "ogr" else QgsRasterLayer)(source, name, provider)
    assert all(layer.isValid() for layer in layers.values()), [name for name, layer in layers.items() if not layer.isValid()]
    for layer in sorted(layers.values(), key=lambda layer: layer.name() == "trees"):
        project.addMapLayer(layer, False)
        project.layerTreeRoot().insertLayer(0 if isinstance(layer, QgsVectorLayer) else -1, layer)
    trees, visits, species = layers["trees"], layers["visits"], layers["species"]
    trees.setSubsetString("name NOT ILIKE 'FELLED'" if question["provider"] == "postgres" else "name <> 'felled'")
    trees.renderer().symbol().changeSymbolLayer(0, QgsSvgMarkerSymbolLayer(os.path.join(home, "symbols", "tree.svg"), 8))

    relation = QgsRelation()
    relation.setId("visited")
    relation.setName("visits")
    relation.setReferencingLayer(visits.id())
    relation.setReferencedLayer(trees.id())
    relation.addFieldPair("tree", "code")
    project.relationManager().addRelation(relation)
    trees.setDefaultValueDefinition(trees.fields().indexOf("code"), QgsDefaultValue("uuid('WithoutBraces')"))

    def widget(layer, field, kind, **options):
        layer.setEditorWidgetSetup(layer.fields().indexOf(field), QgsEditorWidgetSetup(kind, options))

    widget(trees, "kind", "ValueRelation", Layer=species.id(), Key="fid", Value="name", AllowNull=True,
           LayerName="species", LayerSource=species.source(), LayerProviderName=question["provider"])
    widget(visits, "tree", "RelationReference", Relation="visited", AllowNULL=True, ReferencedLayerId=trees.id(),
           ReferencedLayerDataSource=trees.source(), ReferencedLayerProviderKey=question["provider"])
    widget(visits, "photo", "ExternalResource", FileWidget=True, RelativeStorage=0)

    layout = QgsPrintLayout(project)
    layout.initializeDefaults()
    layout.setName("sheet")
    picture, frame = QgsLayoutItemPicture(layout), QgsLayoutItemMap(layout)
    picture.setPicturePath(os.path.join(home, "symbols", "logo.png"))
    frame.setLayers([trees, species])
    frame.setKeepLayerSet(True)
    layout.addLayoutItem(picture)
    layout.addLayoutItem(frame)
    layout.atlas().setCoverageLayer(trees)
    project.layoutManager().addLayout(layout)

    project.writeEntry("Macros", "/pythonCode", "def openProject(): print('macro-ran')")
    trees.actions().addAction(QgsAction(QgsAction.GenericPython, "shout", "print('action-ran')"))
    QgsExpressionContextUtils.setProjectVariable(project, "db_password", "variable-secret")
    if question.get("absolute"):
        project.writeEntryBool("Paths", "/Absolute", True)
    assert project.write(question["path"]), project.error()
    return {}


def enter(project, entry, last):
    """Adds a feature through its form. The value "$field" stands for that field of the feature before."""
    layer = project.mapLayersByName(entry["layer"])[0]
    assert layer.startEditing(), f"{layer.name()} cannot be edited"
    context = QgsExpressionContext(QgsExpressionContextUtils.globalProjectLayerScopes(layer))
    feature = QgsVectorLayerUtils.createFeature(layer, QgsGeometry.fromWkt(entry.get("shape", "")), {}, context)
    form = QgsAttributeForm(layer, feature)
    form.setMode(QgsAttributeEditorContext.AddFeatureMode)
    form.setFeature(feature)
    for name, value in entry["values"].items():
        wrapper = next(w for w in form.findChildren(QgsEditorWidgetWrapper) if w.field().name() == name)
        if isinstance(wrapper.widget(), QgsExternalResourceWidget):
            # The file dialog hands its choice to the widget in this way.
            picker = wrapper.widget().fileWidget()
            home = project.absolutePath()
            relative = picker.relativeStorage() == picker.RelativeProject
            picker.setFilePath(value if relative else os.path.join(home, value))
        else:
            wrapper.setValues(last[value[1:]] if value.startswith("$") else value, [])
            wrapper.emitValueChanged()
        # A list of parents is filled in the background.
        for _ in range(50):
            application.processEvents()
            application.thread().msleep(2)
    for index, field in enumerate(layer.fields()):
        valid, why = QgsVectorLayerUtils.validateAttribute(layer, form.currentFormFeature(), index)
        if not valid:
            layer.rollBack()
            raise ValueError(f"the form refuses {field.name()}: {why}")
    before = set(layer.allFeatureIds())
    assert form.save() and layer.commitChanges(), layer.commitErrors()
    return next(feature for feature in layer.getFeatures() if feature.id() not in before)


def draw(project, path, box):
    settings = QgsMapSettings()
    settings.setLayers([layer for layer in project.layerTreeRoot().layerOrder() if layer.isSpatial()])
    settings.setDestinationCrs(project.crs())
    settings.setExtent(box)
    settings.setOutputSize(QSize(640, 480))
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    assert job.renderedImage().save(path)


def describe(layer):
    found = {"valid": layer.isValid(), "provider": layer.providerType(), "system": layer.crs().authid()}
    if isinstance(layer, QgsVectorLayer) and layer.isValid():
        found["features"] = sum(1 for _ in layer.getFeatures())
        found["readonly"] = layer.readOnly()
        found["widgets"] = {field.name(): field.editorWidgetSetup().type() for field in layer.fields()}
    return found


def open_project(project, question):
    canvas = QgsMapCanvas()
    canvas.setObjectName("theMapCanvas")
    assert project.read(question["path"]), project.error()
    view = canvas.extent()
    answer = {
        "layers": {layer.name(): describe(layer) for layer in project.mapLayers().values()},
        "order": [node.name() for node in project.layerTreeRoot().findLayers()],
        "relations": [relation.isValid() for relation in project.relationManager().relations().values()],
        "view": [view.xMinimum(), view.yMinimum(), view.xMaximum(), view.yMaximum()],
        "pictures": [
            os.path.exists(item.picturePath())
            for layout in project.layoutManager().printLayouts()
            for item in layout.items()
            if isinstance(item, QgsLayoutItemPicture)
        ],
    }
    if question.get("image"):
        draw(project, question["image"], QgsRectangle(*question["box"]) if question.get("box") else view)
    last = None
    try:
        for entry in question.get("enter") or []:
            last = enter(project, entry, last)
    except ValueError as refusal:
        answer["refused"] = str(refusal)
    return answer


def read_style(_project, question):
    """Report the colours and classes in which a layer's own style draws its features."""
    layer = QgsVectorLayer(question["source"], "layer", "ogr")
    renderer, context = layer.renderer(), QgsRenderContext()
    context.expressionContext().appendScope(QgsExpressionContextUtils.layerScope(layer))
    renderer.startRender(context, layer.fields())
    colours = set()
    for feature in layer.getFeatures():
        context.expressionContext().setFeature(feature)
        colours.add(renderer.symbolForFeature(feature, context).color().name())
    renderer.stopRender(context)
    return {"colours": len(colours), "classes": sorted(layer.uniqueValues(layer.fields().indexOf(renderer.classAttribute())))}


faulthandler.enable()
application = QgsApplication([], True)
application.initQgis()
# The widget for a reference to a spatial layer needs both.
main_canvas, messages = QgsMapCanvas(), QgsMessageBar()
QgsGui.editorWidgetRegistry().initEditors(main_canvas, messages)
for line in sys.stdin:
    asked = json.loads(line)
    os.environ["PGPASSWORD"] = asked.get("password", "")
    result = {"build": build, "open": open_project, "style": read_style}[asked["do"]](QgsProject.instance(), asked)
    QgsProject.instance().clear()
    print(json.dumps(result), flush=True)
