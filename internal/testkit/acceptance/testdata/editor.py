"""A person at QGIS, who edits through the attribute form and the editing tools.

Each line of input is JSON with a layer's source and provider, and steps. Each step is saved.
The answer has the message of the first that could not be, and how QGIS shows the layer's fields.
"""

import json
import sys

from qgis.analysis import QgsNativeAlgorithms
from qgis.core import (
    Qgis,
    QgsApplication,
    QgsExpression,
    QgsExpressionContext,
    QgsExpressionContextUtils,
    QgsGeometry,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
    QgsVectorFileWriter,
    QgsVectorLayer,
    QgsVectorLayerEditUtils,
    QgsVectorLayerUtils,
)
from qgis.gui import (
    QgsAttributeEditorContext,
    QgsAttributeForm,
    QgsDateTimeEdit,
    QgsEditorWidgetWrapper,
    QgsGui,
)
from qgis.PyQt.QtCore import QDateTime, Qt
from qgis.PyQt.QtWidgets import (
    QAbstractSpinBox,
    QCheckBox,
    QComboBox,
    QDateTimeEdit,
    QLineEdit,
    QPlainTextEdit,
)


class NotSaved(Exception):
    pass


def demand(done, message):
    if not done:
        raise NotSaved(message)


def control(form, name):
    wrapper = next(w for w in form.findChildren(QgsEditorWidgetWrapper) if w.field().name() == name)
    outer = wrapper.widget()
    for kind in (QgsDateTimeEdit, QDateTimeEdit, QAbstractSpinBox, QComboBox, QCheckBox, QPlainTextEdit, QLineEdit):
        found = outer if isinstance(outer, kind) else outer.findChild(kind)
        if found is not None:
            return found
    raise NotSaved(f"nothing to type into for {name}")


def type_into(widget, text):
    if isinstance(widget, QDateTimeEdit):
        typed = QDateTime.fromString(text if "-" in text else "2000-01-01T" + text, Qt.ISODate)
        if isinstance(widget, QgsDateTimeEdit) and not widget.dateTime().isValid():
            widget.setDateTime(typed)
        # Only the digits change, as when they are typed.
        widget.setDate(typed.date())
        widget.setTime(typed.time())
    elif isinstance(widget, QAbstractSpinBox):
        widget.setValue(json.loads(text))
    elif isinstance(widget, QComboBox):
        demand(widget.findText(text) >= 0, f"{text} is not in the list")
        widget.setCurrentIndex(widget.findText(text))
    elif isinstance(widget, QCheckBox):
        widget.setChecked(text != "true")
        widget.setChecked(text == "true")
    elif isinstance(widget, QPlainTextEdit):
        widget.setPlainText(text)
    else:
        widget.setText(text)


def fill_in(layer, feature, values, new):
    form = QgsAttributeForm(layer, feature)
    if new:
        form.setMode(QgsAttributeEditorContext.AddFeatureMode)
        form.setFeature(feature)
    for name, text in values.items():
        type_into(control(form, name), text)
    # The dialog's OK button stays off while the form breaks a constraint.
    for index, value in enumerate(form.currentFormFeature().attributes()):
        valid, why = QgsVectorLayerUtils.validateAttribute(layer, form.currentFormFeature(), index)
        demand(valid, f"the form refuses {value!r} in {layer.fields()[index].name()}: {why}")
    demand(form.save(), "the form could not be saved")


def add(layer, _, values, shape):
    fill_in(layer, QgsVectorLayerUtils.createFeature(layer, shape), values, True)
    demand(layer.editBuffer().addedFeatures(), "the form added nothing")


def form(layer, features, values, _):
    for feature in features:
        fill_in(layer, feature, values, False)


def calculate(layer, features, values, _):
    context = QgsExpressionContext(QgsExpressionContextUtils.globalProjectLayerScopes(layer))
    for feature in features:
        context.setFeature(feature)
        for name, expression in values.items():
            value = QgsExpression(expression).evaluate(context)
            # A list or a map is saved as it is, as by its widget.
            if not isinstance(value, (list, dict)):
                value = layer.fields().field(name).convertCompatible(value)
            demand(layer.changeAttributeValue(feature.id(), layer.fields().indexOf(name), value), f"{name} was not changed")


def duplicate(layer, features, *_):
    for feature in features:
        QgsVectorLayerUtils.duplicateFeature(layer, feature, QgsProject.instance())


def split(layer, features, _, shape):
    layer.selectByIds([feature.id() for feature in features])
    demand(int(layer.splitFeatures(shape.asPolyline())) == 0, "nothing was split")
    layer.removeSelection()


def merge(layer, features, *_):
    first, others = features[0], [feature.id() for feature in features[1:]]
    union = QgsGeometry.unaryUnion([feature.geometry() for feature in features])
    union = union.mergeLines() or union
    if hasattr(QgsVectorLayerEditUtils, "mergeFeatures"):
        demand(*QgsVectorLayerEditUtils(layer).mergeFeatures(first.id(), others, first.attributes(), union))
    else:
        # Before 3.30 only the application has this tool.
        demand(layer.changeGeometry(first.id(), union) and layer.deleteFeatures(others), "nothing was merged")


def refactor(layer, values):
    """Runs Refactor Fields, and saves the result over the layer."""
    QgsApplication.processingRegistry().addProvider(QgsNativeAlgorithms())
    mapping = [{"name": f.name(), "type": int(f.type()), "expression": values.get(f.name(), f'"{f.name()}"')} for f in layer.fields()]
    context = QgsProcessingContext()
    tool = QgsApplication.processingRegistry().createAlgorithmById("native:refactorfields")
    results, done = tool.run({"INPUT": layer, "FIELDS_MAPPING": mapping, "OUTPUT": "memory:"}, context, QgsProcessingFeedback())
    demand(done, "the tool failed")
    options = QgsVectorFileWriter.SaveVectorOptions()
    path, options.layerName = layer.source().split("|layername=")
    options.actionOnExistingFile = QgsVectorFileWriter.CreateOrOverwriteLayer
    result = context.takeResultLayer(results["OUTPUT"])
    failure, message, *_ = QgsVectorFileWriter.writeAsVectorFormatV3(result, path, context.transformContext(), options)
    demand(not failure, message)


def take(layer, step):
    if step["do"] == "refactor":
        refactor(layer, step["values"])
        return
    tools = {tool.__name__: tool for tool in (add, form, calculate, duplicate, split, merge)}
    features = []
    if "where" in step:
        features = sorted(layer.getFeatures(step["where"]), key=lambda feature: feature.geometry().asWkt())
        demand(features, f"no feature has {step['where']}")
    demand(layer.startEditing(), "the layer cannot be edited")
    tools[step["do"]](layer, features, step.get("values", {}), QgsGeometry.fromWkt(step.get("shape", "")))
    demand(layer.commitChanges(), "\n".join(layer.commitErrors()))


def describe(layer, field):
    setup = QgsGui.editorWidgetRegistry().findBest(layer, field.name())
    choices = [label for entry in setup.config().get("map", []) for label in entry]
    return {"comment": field.comment(), "widget": setup.type(), "numeric": field.isNumeric(), "choices": choices}


def work(question):
    layer = QgsVectorLayer(question["source"], "layer", question["provider"])
    QgsProject.instance().addMapLayer(layer)
    answer = {"version": Qgis.QGIS_VERSION_INT, "fields": {field.name(): describe(layer, field) for field in layer.fields()}}
    for number, step in enumerate(question["steps"], 1):
        try:
            take(layer, step)
        except NotSaved as why:
            answer["error"] = f"step {number}, {step['do']}: {why}"
            layer.rollBack()
            break
    QgsProject.instance().removeAllMapLayers()
    return answer


application = QgsApplication([], True)
application.initQgis()
QgsGui.editorWidgetRegistry().initEditors()
for line in sys.stdin:
    print(json.dumps(work(json.loads(line))), flush=True)
