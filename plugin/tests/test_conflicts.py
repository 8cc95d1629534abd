import os
import subprocess
import unittest

from network import SQUARE, Network, tree_at
from qgis.core import NULL, QgsGeometry, QgsProject
from qgis.PyQt.QtCore import Qt
from user import User, answer, buttons, iface, words

BASE, UNIT, CENTRAL, CORRECTION = range(4)


class TestConflicts(User):
    def row(self, column):
        table = self.plugin.conflict.table
        return next(row for row in range(table.rowCount()) if table.verticalHeaderItem(row).text() == column)

    def open(self, feature):
        self.click("Conflicts", feature + ":")
        return self.plugin.conflict

    def drawn(self, overlay):
        return [band.asGeometry().centroid().asWkt(0) for band in overlay.bands.values()]

    def test_each_way_to_settle(self):
        self.start()
        self.net.rival.execute("UPDATE trees SET name = 'ash', age = 50 WHERE fid <= 6")
        self.net.rival.execute("DELETE FROM trees WHERE fid = 7")
        self.net.rival.reshape("trees", 1, tree_at(12))
        self.net.rival.reshape("plots", 1, SQUARE.replace("2600100 1200100", "2600120 1200120"))
        for fid in range(1, 8):
            self.edit("trees", fid, name="<i>yew</i>", age=20)
        self.edit("trees", 1, shape=tree_at(14))
        self.edit("plots", 1, shape=SQUARE.replace("2600100 1200100", "2600090 1200090"))
        self.round_trip()
        self.assertEqual(self.plugin.panel.headline.text(), "8 conflicts to settle")
        self.assertEqual(sorted(band.numberOfVertices() for band in self.plugin.locks.marks.bands.values()), [5, 6])

        panel = self.open("trees 1")
        cells = [panel.table.item(self.row("name"), side).text() for side in (BASE, UNIT, CENTRAL)]
        self.assertEqual(cells, ["oak", "<i>yew</i>", "ash"])
        drawn = [self.drawn(panel.overlays[side]) for side in ("base", "unit", "current")]
        self.assertEqual(drawn, [[f"Point ({x} 1200050)"] for x in (2600010, 2600014, 2600012)])
        self.press(panel, "Keep mine")
        self.assertEqual((panel.isVisible(), self.drawn(panel.overlays["unit"])), (False, []))
        self.assertEqual(self.values("trees", "name")[1], "<i>yew</i>")

        self.press(self.open("trees 2"), "Keep central's")
        self.open("trees 3").table.item(self.row("age"), UNIT).setCheckState(Qt.CheckState.Checked)
        self.assertEqual(panel.table.item(self.row("age"), CENTRAL).checkState(), Qt.CheckState.Unchecked)
        self.open("trees 3")
        self.press(panel, "Keep the ticked values")
        self.press(self.open("trees 4"), "Keep both")

        self.open("trees 5").table.cellWidget(self.row("age"), CORRECTION).setText("old")
        self.press(panel, "Keep mine")
        self.assertIn('"old" does not suit column age', words(panel))
        self.assertEqual(panel.table.cellWidget(self.row("age"), CORRECTION).text(), "old")
        panel.table.cellWidget(self.row("age"), CORRECTION).setText("35")
        self.press(panel, "Keep mine")

        # An attempt to edit a locked feature is undone, and the edit before it stays.
        self.edit("trees", 8, age=80, save=False)
        self.edit("trees", 6, age=60, shape=tree_at(0), save=False)
        self.settle()
        self.assertIn("trees 6", words(panel))
        self.assertEqual([self.values("trees", "age")[fid] for fid in (6, 8)], [50, 80])
        self.save(self.layer("trees"))

        # A row that changes under the open conflict is shown again.
        self.net.rival.execute("UPDATE trees SET name = 'fir' WHERE fid = 6")
        self.net.carry()
        self.sync()
        self.press(panel, "Keep mine")
        self.assertIn("has changed since it was shown", words(panel))
        self.assertEqual(panel.table.item(self.row("name"), CENTRAL).text(), "fir")
        self.press(panel, "Keep central's")

        self.assertNotIn("Keep both", buttons(self.open("trees 7")))
        self.press(panel, "Keep mine")

        self.press(self.open("plots 1"), "Draw the right shape")
        sketch = iface.activeLayer()
        self.assertTrue(sketch.moveVertex(2600105.123456789, 1200105, next(sketch.getFeatures()).id(), 2))
        self.press(panel, "Keep central's")
        self.assertEqual(QgsProject.instance().mapLayersByName("The right shape"), [])
        self.assertEqual(self.plugin.locks.marks.bands, {})

        self.round_trip()
        mine = "<i>yew</i>"
        want = [(mine, 20), ("ash", 50), ("ash", 20), ("ash", 50), (mine, 35), ("fir", 50), (mine, 20), ("oak", 80), (mine, 20)]
        self.assertEqual(self.net.central.rows("SELECT name, age FROM trees ORDER BY fid"), want)
        self.assertEqual(self.net.central.shape("trees", 1), tree_at(14))
        self.assertEqual(QgsGeometry.fromWkt(self.net.central.shape("plots", 1)).vertexAt(2).y(), 1200105)
        self.assertEqual(self.layer("plots").getFeature(1).geometry().vertexAt(2).x(), 2600105.123456789)
        self.assertEqual(self.net.central.satchel("conflicts", "list"), [])

    def test_in_a_transaction_group(self):
        self.start()
        QgsProject.instance().setAutoTransaction(True)
        self.net.rival.execute("UPDATE trees SET name = 'ash' WHERE fid <= 2")
        self.edit("trees", 1, name="yew")
        self.assertIsNotNone(self.layer("trees").dataProvider().transaction())
        self.round_trip()
        self.assertEqual((self.layer("trees").isEditable(), self.values("trees", "name")[2]), (True, "ash"))
        self.edit("trees", 3, age=30, save=False)
        self.edit("trees", 1, age=1, save=False)
        self.settle(answer("Save the edits"))
        self.assertIn("trees 1", words(self.plugin.conflict), self.messages())
        self.press(self.plugin.conflict, "Keep mine")
        self.assertEqual(self.values("trees", "name")[1], "yew")
        self.round_trip()
        self.assertEqual(self.net.central.rows("SELECT name, age FROM trees WHERE fid <= 3"), [("yew", 10), ("ash", 10), ("oak", 30)])

    @unittest.skipUnless(os.environ.get("PLUGIN_POSTGRES"), "PLUGIN_POSTGRES names no database")
    def test_at_a_postgis_unit(self):
        self.net = Network(self.home)
        north = self.net.join("north", os.environ["PLUGIN_POSTGRES"])
        self.use(north)
        self.press(self.plugin.panel.cards, "Open north.qgs")
        self.net.rival.execute("UPDATE trees SET name = 'ash' WHERE fid = 2")
        self.edit("trees", 2, name="yew", save=False)
        self.net.carry()
        self.sync(answer("Save the edits"))
        self.assertEqual(self.drawn(self.plugin.locks.marks), ["Point (2600020 1200050)"])
        self.edit("trees", 2, age=1, save=False)
        self.settle()
        self.press(self.plugin.conflict, "Keep mine")
        self.round_trip()
        self.assertEqual(self.net.central.rows("SELECT name, age FROM trees WHERE fid = 2"), [("yew", 10)])
        self.edit_across_a_delete(north, key=NULL)
        self.dismiss_an_error_after_a_drop()

    def dismiss_an_error_after_a_drop(self):
        self.net.rival.execute("UPDATE trees SET age = age + 1")
        self.net.carry()
        for bundle in self.net.stick.glob("central-to-north*.satchel"):
            bundle.with_suffix(".parity").unlink()
            bundle.write_bytes(bundle.read_bytes()[:-20])
        self.sync()
        # A colleague's transaction group saves an edit of a feature that is gone, after the error's card was drawn.
        save = """BEGIN; SAVEPOINT layer; UPDATE "public"."trees" SET "name"='elm' WHERE "fid"=999; COMMIT"""
        colleague = {**os.environ, "PGAPPNAME": "QGIS"}
        subprocess.run(["psql", os.environ["PLUGIN_POSTGRES"], "-c", save], env=colleague, check=True, capture_output=True)
        self.press(self.plugin.panel.cards, "I have seen this")
        self.assertIn("See to the dropped edits first.", self.messages())
        self.press(self.plugin.panel.cards, "I have seen to what was lost")
        self.assertNotIn("dropped", words(self.plugin.panel.cards))
