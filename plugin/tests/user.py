"""A person at QGIS, who has only the plugin's menu, buttons and dialogs."""

import shutil
import sys
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock

from network import Network
from qgis import utils
from qgis.core import NULL, QgsGeometry, QgsProject, QgsSettings, QgsVectorLayerUtils
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import QCoreApplication, QEvent, QEventLoop, QTimer
from qgis.PyQt.QtWidgets import QAbstractButton, QApplication, QComboBox, QDialog, QLabel, QProgressDialog, QWidget

iface = utils.iface


def pause(milliseconds):
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def words(widget):
    return "\n".join(label.text() for label in widget.findChildren(QLabel) if label.isVisibleTo(widget))


def buttons(widget):
    return {button.text().replace("&", ""): button for button in widget.findChildren(QAbstractButton) if button.isVisibleTo(widget)}


def field(dialog, name):
    found = next(widget for widget in dialog.findChildren(QWidget) if widget.accessibleName().startswith(name))
    return found.findChild(QComboBox) or found


def answer(verb, says="", **fields):
    """Returns a way to answer a dialog, which must say some words: fill in fields, and press a button."""

    def fill_in(dialog):
        assert says in words(dialog), f"{says!r} is not in {words(dialog)!r}"
        for name, value in fields.items():
            widget = field(dialog, name)
            if callable(value):
                value(widget)
            elif isinstance(widget, QgsFileWidget):
                widget.setFilePath(str(value))
            elif isinstance(widget, QComboBox):
                widget.setEditText(str(value))
            else:
                widget.setText(value)
        buttons(dialog)[verb].click()

    return fill_in


class User(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.home = Path(tempfile.mkdtemp(prefix="a user's ü "))
        self.addCleanup(shutil.rmtree, self.home)
        self.addCleanup(shutil.rmtree, Path.home() / "data/satchel-nodes", ignore_errors=True)
        self.addCleanup(QgsSettings().remove, "satchel")
        self.faults = []
        # Only root can mount a stick, so a folder stands for the drive.
        self.patch("satchel.drives.plugged_in", lambda: [str(self.home / "stick")])
        self.patch("sys.excepthook", lambda _kind, fault, _trace: self.faults.append(fault))
        self.addCleanup(self.restart)
        self.plugin = utils.plugins["satchel"]
        self.settle()

    def patch(self, name, value):
        patch = mock.patch(name, value)
        patch.start()
        self.addCleanup(patch.stop)

    def restart(self):
        for layer in iface.editableLayers():
            layer.rollBack()
        self.assertTrue(utils.unloadPlugin("satchel"))
        QgsProject.instance().clear()
        QgsSettings().remove("satchel")
        shutil.rmtree(Path.home() / "data/satchel-nodes", ignore_errors=True)
        self.assertTrue(utils.loadPlugin("satchel") and utils.startPlugin("satchel"))
        self.assertEqual(self.faults, [])

    def settle(self, *answers):
        """Answers these dialogs in turn, and no others, until the plugin is at rest."""
        waiting, timer = list(answers), QTimer()
        timer.timeout.connect(lambda: self._answer(waiting))
        timer.start(10)
        deadline = time.monotonic() + 120
        pause(1)
        while not self.plugin.workspace.runner.idle or any(each.isActive() for each in self.plugin.timers):
            self.assertLess(time.monotonic(), deadline, "the plugin never comes to rest")
            pause(10)
        timer.stop()
        pause(1)
        self.assertEqual(self.faults, [])
        self.assertEqual(len(waiting), 0, f"a dialog did not come; the messages are {self.messages()!r}")

    def _answer(self, waiting):
        dialog = QApplication.activeModalWidget()
        if not isinstance(dialog, QDialog) or isinstance(dialog, QProgressDialog):
            return
        try:
            assert waiting, f"an unexpected dialog: {words(dialog)}"
            waiting.pop(0)(dialog)
        except Exception:  # noqa: BLE001
            self.faults.append(sys.exc_info()[1])
            dialog.reject()

    def action(self, text):
        return next(action for action in self.plugin.menu.actions() if action.text().startswith(text))

    def choose(self, text, *answers):
        self.assertTrue(self.action(text).isEnabled(), text)
        iface.messageBar().clearWidgets()
        QTimer.singleShot(0, self.action(text).trigger)
        self.settle(*answers)

    def press(self, widget, text, *answers):
        iface.messageBar().clearWidgets()
        QTimer.singleShot(0, buttons(widget)[text].click)
        self.settle(*answers)

    def messages(self):
        return "\n".join(item.text() for item in iface.messageBar().items() if item.title() == "satchel")

    def start(self, **network):
        """Joins a new network as the unit north."""
        self.net = Network(self.home, **network)
        invite = self.net.invite("north")
        self.choose("Join", answer("Join", Invite=invite, Folder=self.home / "survey"), answer("Sync", "A stick"))

    def use(self, site):
        self.patch("qgis.PyQt.QtWidgets.QFileDialog.getExistingDirectory", lambda *_: site.folder)
        self.choose("Use a node")

    def sync(self, *first, then=(), **fields):
        self.press(self.plugin.panel, "Sync", *first, answer("Sync", **fields), *then)

    def round_trip(self, *then):
        """Syncs, has central hear the rival first, and syncs again."""
        self.net.carry()
        self.sync()
        self.net.carry()
        self.sync(then=then)

    def layer(self, name):
        return QgsProject.instance().mapLayersByName(name)[0]

    def values(self, name, column):
        return {feature.id(): feature[column] for feature in self.layer(name).getFeatures()}

    def edit(self, table, fid, shape=None, save=True, **values):
        layer = self.layer(table)
        layer.startEditing()
        layer.beginEditCommand("edit")
        if shape:
            layer.changeGeometry(fid, QgsGeometry.fromWkt(shape))
        for column, value in values.items():
            layer.changeAttributeValue(fid, layer.fields().indexOf(column), value)
        layer.endEditCommand()
        if save:
            self.save(layer)

    def edit_across_a_delete(self, site, key):
        """Checks that every edit outlives a sync of the site, outside QGIS, that deletes some of their trees."""
        self.settle()
        trees = self.layer("trees")
        fids = {feature["fid"]: feature.id() for feature in trees.getFeatures()}
        self.edit("trees", fids[5], shape="Point (2600001 1200002)", name="yew", save=False)
        self.edit("trees", fids[6], shape="Point (2600003 1200004)", name=NULL, age=66, save=False)
        trees.deleteFeatures([fids[7], fids[8]])
        for name in ("first", "second"):
            feature = QgsVectorLayerUtils.createFeature(trees, QgsGeometry.fromWkt("Point (2600005 1200006)"))
            feature["name"] = name
            trees.addFeature(feature)
        self.net.rival.execute("DELETE FROM trees WHERE fid IN (5, 7)")
        self.net.carry()
        site.satchel("sync", self.net.stick)
        self.save(trees)
        (scratch,) = QgsProject.instance().mapLayersByName("Edits of deleted trees")
        kept = [(tree["fid"], tree["name"], tree.geometry().asWkt()) for tree in scratch.getFeatures()]
        self.assertEqual(kept, [(key, "yew", "Point (2600001 1200002)")])
        self.assertIn("have been deleted meanwhile", self.messages())
        self.assertEqual(trees.getFeature(fids[6]).geometry().asWkt(), "Point (2600003 1200004)")
        self.settle()
        site.satchel("sync", self.net.stick)
        self.net.carry()
        self.assertEqual(self.net.central.rows("SELECT name, age FROM trees WHERE fid = 6"), [(None, 66)])
        self.assertEqual(self.net.central.rows("SELECT name FROM trees WHERE fid > 6 ORDER BY fid"), [("first",), ("second",)])

    def add(self, table, shape, **values):
        layer = self.layer(table)
        layer.startEditing()
        attributes = {layer.fields().indexOf(column): value for column, value in values.items()}
        layer.addFeature(QgsVectorLayerUtils.createFeature(layer, QgsGeometry.fromWkt(shape), attributes))
        self.save(layer)

    def save(self, layer):
        self.assertTrue(layer.commitChanges(False), layer.commitErrors())

    def listed(self, section):
        """Returns the entries of one of the panel's sections, by their texts."""
        tree = self.plugin.panel.listing
        sections = [item for item in map(tree.topLevelItem, range(tree.topLevelItemCount())) if item.text(0).startswith(section)]
        return {item.text(0): item for each in sections for item in map(each.child, range(each.childCount()))}

    def click(self, section, start):
        item = next(item for text, item in self.listed(section).items() if text.startswith(start))
        self.plugin.panel.listing.itemClicked.emit(item, 0)
        self.settle()
