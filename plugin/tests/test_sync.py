import os
import shutil
from pathlib import Path

from network import Network, Site, tree_at
from qgis.core import QgsProject, QgsVectorLayer
from qgis.gui import QgsAttributeDialog, QgsDualView
from qgis.PyQt.QtCore import QLockFile, QTimer
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QTreeWidget
from user import User, answer, buttons, iface, words

from satchel import presence
from satchel.editing import widgets_of


class TestSync(User):
    def test_a_days_work(self):
        self.start()
        self.assertEqual(QgsProject.instance().fileName(), str(self.home / "survey/north.qgs"))
        self.assertEqual(list(self.listed("Came in")), ["9 features loaded"])
        self.assertEqual(iface.mapCanvas().selectionColor().name(), "#ffff00")
        self.assertFalse(self.action("Add a unit").isEnabled())

        self.edit("trees", 1, name="<b>elm</b>")
        self.edit("trees", 2, photo="DCIM/lost.jpg")
        self.settle()
        self.assertEqual(self.plugin.panel.headline.text(), "2 edits to send")
        self.assertEqual(list(self.listed("Waiting")), ["trees 1: changed name", "trees 2: changed photo"])
        self.click("Waiting", "trees 1")
        self.assertAlmostEqual(iface.mapCanvas().center().x(), 2600010, 2)
        self.click("Missing", 'The file "DCIM/lost.jpg"')
        self.assertAlmostEqual(iface.mapCanvas().center().x(), 2600020, 2)

        self.edit("trees", 3, age=30, save=False)
        self.press(self.plugin.panel, "Sync", answer("Cancel", "unsaved edits in trees"))
        self.assertTrue(self.layer("trees").isModified())
        self.sync(answer("Discard them"), Note="--after the storm; $(id)")
        self.assertEqual(self.values("trees", "age")[3], 10)
        self.edit("trees", 3, age=30, save=False)
        self.sync(answer("Save the edits"))
        self.net.rival.execute("DELETE FROM trees WHERE fid = 8")
        self.net.central.execute("ALTER TABLE trees ADD COLUMN height REAL")
        self.net.carry()
        self.assertEqual(self.net.central.rows("SELECT name, age FROM trees WHERE fid IN (1, 3)"), [("<b>elm</b>", 10), ("oak", 30)])
        self.assertEqual(self.net.central.satchel("log", "trees", "1")[0]["note"], "--after the storm; $(id)")

        QgsProject.instance().setDirty(True)
        self.sync(then=[answer("Cancel", "A new version of the project")])
        self.assertEqual(self.layer("trees").featureCount(), 7)
        self.assertIn("height", self.layer("trees").fields().names())
        self.assertEqual(list(self.listed("Came in")), ["trees 8: deleted"])
        self.assertEqual(self.plugin.panel.headline.text(), "Central has all your edits")

        iface.setActiveLayer(self.layer("trees"))
        self.layer("trees").selectByIds([1])
        self.choose("History")
        history = next(tree for tree in iface.mainWindow().findChildren(QTreeWidget) if tree.window().windowTitle() == "History of trees 1")
        self.assertIn("after the storm", history.topLevelItem(0).text(0))
        self.assertEqual([history.topLevelItem(0).child(0).text(n) for n in range(3)], ["name", "oak", "<b>elm</b>"])
        history.window().close()

    def test_a_published_project_takes_the_place_of_the_made_one(self):
        self.start()
        self.net.central.satchel("project", "make", self.home / "office/forest.qgs")
        self.net.central.satchel("project", "add", self.home / "office/forest.qgs")
        self.net.carry()
        QgsProject.instance().setDirty(True)
        self.sync(then=[answer("Cancel")])
        self.press(self.plugin.panel.cards, "Open it", answer("Open it"))
        self.assertEqual(words(self.plugin.panel.cards), "")
        self.assertEqual(QgsProject.instance().fileName(), str(self.home / "survey/forest.qgs"))
        self.assertEqual(self.layer("trees").featureCount(), 8)

    def test_no_edit_overwrites_what_comes_in(self):
        self.start()
        trees = self.layer("trees")
        trees.startEditing()
        self.net.rival.execute("UPDATE trees SET name = 'ash' WHERE fid = 1")
        shutil.copytree(self.net.stick, self.home / "stick/a backup")
        self.net.carry()
        iface.openFeatureForm(trees, trees.getFeature(1), False, False)
        (form,) = widgets_of(QgsAttributeDialog)
        self.press(self.plugin.panel, "Sync")
        self.assertIn("form is open", self.messages())
        form.close()
        self.sync(Note=lambda _: QTimer.singleShot(0, lambda: self.edit("trees", 1, name="yew", save=False)))
        self.assertIn("Your edit was undone", self.messages())
        self.assertEqual((self.values("trees", "name")[1], trees.isModified()), ("ash", False))

    def test_an_unattended_sync_finds_the_editor_after_a_save(self):
        self.start()
        self.edit("trees", 2, age=30)
        self.type_across_an_unattended_sync()

    def test_an_unattended_sync_finds_the_editor_after_a_rollback(self):
        self.start()
        self.edit("trees", 2, age=30, save=False)
        self.layer("trees").rollBack(False)
        self.type_across_an_unattended_sync()

    def test_an_edit_of_a_feature_that_an_unattended_sync_deletes_is_kept(self):
        self.start()
        self.edit_across_a_delete(Site(Path(self.plugin.workspace.current().folder), self.home / "survey/north.gpkg"), key=5)

    def start_with_filter(self, subset):
        """Keeps the map from drawing until the filter is set, since QGIS 3.22 can otherwise find no features in the layer afterwards."""
        iface.mapCanvas().setRenderFlag(False)
        try:
            self.start()
            self.layer("trees").setSubsetString(subset)
        finally:
            iface.mapCanvas().setRenderFlag(True)

    def test_such_an_edit_is_kept_in_a_layer_with_a_filter(self):
        self.start_with_filter("fid > 1")
        self.edit_across_a_delete(Site(Path(self.plugin.workspace.current().folder), self.home / "survey/north.gpkg"), key=5)

    def test_a_sync_does_not_speak_for_another_qgis(self):
        self.start()
        node = self.plugin.workspace.current()
        self.assertTrue(presence.lock_path(node, str(os.getpid())).exists())
        other = QLockFile(str(presence.lock_path(node, "other")))
        for conflicts, fid in enumerate((1, 2)):
            self.net.rival.execute(f"UPDATE trees SET name = 'ash' WHERE fid = {fid}")
            self.net.carry()
            self.sync()
            self.edit("trees", fid, name="yew")
            self.round_trip()
            self.assertEqual(len(self.net.central.satchel("conflicts", "list")), conflicts)
            other.tryLock(0)
        other.unlock()

    def test_an_edit_of_a_feature_that_has_left_the_filter_is_saved(self):
        self.start_with_filter("age = 10")
        trees = self.layer("trees")
        self.edit("trees", 5, name="yew", save=False)
        self.net.rival.execute("UPDATE trees SET age = 11 WHERE fid = 5")
        self.net.carry()
        Site(Path(self.plugin.workspace.current().folder), self.home / "survey/north.gpkg").satchel("sync", self.net.stick)
        self.assertTrue(trees.commitChanges())
        unit = Site(Path(self.plugin.workspace.current().folder), self.home / "survey/north.gpkg")
        self.assertEqual(unit.rows("SELECT name, age FROM trees WHERE fid = 5"), [("yew", 11)])

    def type_across_an_unattended_sync(self):
        north = Site(Path(self.plugin.workspace.current().folder), self.home / "survey/north.gpkg")
        self.settle()
        self.edit("trees", 1, name="yew", save=False)
        self.net.rival.execute("UPDATE trees SET name = 'ash' WHERE fid = 1")
        self.net.carry()
        north.satchel("sync", self.net.stick)
        self.save(self.layer("trees"))
        self.settle()
        north.satchel("sync", self.net.stick)
        self.net.carry()
        self.assertEqual(self.net.central.rows("SELECT name FROM trees WHERE fid = 1"), [("ash",)])
        self.assertEqual([c["reason"] for c in self.net.central.satchel("conflicts", "list")], ["both sides changed name"])

    def test_it_lets_go_of_the_file_to_renumber(self):
        self.start(options=["--numbers", "dense"])
        trees = self.layer("trees")
        trees.renderer().symbol().setColor(QColor("#123456"))
        trees.setFieldAlias(1, "Species")
        scratch = QgsProject.instance().addMapLayer(QgsVectorLayer("Point", "scratch", "memory"))
        self.layer("plots").setSubsetString("age = 10")
        sources = {layer.id(): layer.source() for layer in QgsProject.instance().mapLayers().values()}
        iface.showAttributeTable(trees)
        (table,) = widgets_of(QgsDualView)
        self.net.rival.execute("INSERT INTO trees (name) VALUES ('theirs')")
        self.add("trees", tree_at(95), name="mine")
        trees.selectByIds([9])
        providers = []
        trees.dataSourceChanged.connect(lambda: providers.append(trees.providerType()))
        self.round_trip()
        self.assertEqual(providers, ["memory", "ogr"])
        self.assertEqual(table.masterModel().rowCount(), 10)
        self.assertNotIn("renumbered", self.messages())
        self.assertEqual([self.values("trees", "name")[fid] for fid in (9, 10)], ["theirs", "mine"])
        self.assertEqual({layer.id(): layer.source() for layer in QgsProject.instance().mapLayers().values()}, sources)
        self.assertEqual((trees.renderer().symbol().color().name(), trees.attributeAlias(1)), ("#123456", "Species"))
        self.assertEqual((trees.isEditable(), trees.selectedFeatureCount(), scratch.isValid()), (True, 0, True))
        self.edit("trees", 10, age=1)
        self.round_trip()
        self.assertEqual(self.net.central.rows("SELECT name FROM trees WHERE age = 1"), [("mine",)])

    def test_troubles_are_settled_with_buttons(self):
        self.start(trees=150)
        trees = self.layer("trees")
        trees.startEditing()
        trees.deleteFeatures(list(range(2, 151)))
        self.edit("trees", 1, name="elm")
        self.settle()
        self.assertEqual(self.plugin.panel.headline.text(), "1 layer held back")
        self.assertNotIn("satchel layer", words(self.plugin.panel.cards))
        self.press(self.plugin.panel.cards, "Delete them everywhere", answer("Cancel"))
        self.press(self.plugin.panel.cards, "Bring them back")
        self.assertEqual(trees.featureCount(), 150)
        self.assertEqual(list(self.listed("Waiting")), ["trees 1: changed name"])

        self.sync()
        self.net.carry()
        bundle = next(self.net.stick.glob("central-to-north*.satchel"))
        bundle.with_suffix(".parity").unlink()
        bundle.write_bytes(bundle.read_bytes()[:-20])
        self.sync()
        self.assertIn("damaged", words(self.plugin.panel.cards))
        self.press(self.plugin.panel.cards, "I have seen this")
        self.assertEqual(words(self.plugin.panel.cards), "")

        self.sync(With=self.home / "<i>gone")
        self.assertIn("&lt;i&gt;gone does not exist; plug the drive in", self.messages())

        trees.rollBack()
        QgsProject.instance().clear()
        self.settle()
        moved = shutil.move(str(self.home / "survey"), str(self.home / "moved"))
        self.plugin.workspace.refresh()
        self.settle()
        self.patch("qgis.PyQt.QtWidgets.QFileDialog.getOpenFileName", lambda *_: (os.path.join(moved, "north.gpkg"), ""))
        self.press(self.plugin.panel.cards, "Find the GeoPackage…")
        self.press(self.plugin.panel.cards, "Open north.qgs")
        self.assertEqual(self.layer("trees").featureCount(), 150)

    def test_a_sealed_invite_and_a_server(self):
        self.net = Network(self.home)
        invite = self.home / "coast.invite"
        self.net.central.satchel("unit", "add", "coast", "--invite", invite, "--passphrase", typed="open sesame")
        address = self.net.serve(self)
        self.choose(
            "Join",
            answer("Join", Invite=self.net.central.database, Folder=self.home / "coast"),
            answer("Join", "invite", Invite=invite),
            answer("Join", "This invite is sealed", Passphrase="wrong"),
            answer("Join", "passphrase", Passphrase="open sesame"),
            answer("Sync", With=address),
        )
        self.assertEqual(Path(QgsProject.instance().fileName()).name, "coast.qgs")
        self.assertEqual(self.layer("trees").featureCount(), 8)
        self.assertEqual(list(buttons(self.plugin.panel.cards)), [])
