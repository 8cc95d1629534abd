"""Two crews reshape the same plots with QGIS's own tools, with topological editing on."""

from osgeo import ogr
from qgis.core import QgsPointXY, QgsProject, QgsRectangle, QgsVectorLayer
from qgis.PyQt.QtCore import QEvent, QPointF, Qt, QTimer
from qgis.PyQt.QtGui import QMouseEvent
from qgis.PyQt.QtWidgets import QAction, QApplication
from user import User, answer, iface, pause, words

EAST, NORTH = 2600000, 1200000
LEFT, NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton


def plot(west):
    corners = [(0, 0), (50, 0), (100, 0), (100, 50), (100, 100), (50, 100), (0, 100), (0, 50), (0, 0)]
    return "POLYGON ((" + ",".join(f"{EAST + west + x} {NORTH + y}" for x, y in corners) + "))"


def click(x, y, button=LEFT):
    canvas = iface.mapCanvas()
    at = canvas.getCoordinateTransform().transform(QgsPointXY(EAST + x, NORTH + y))
    for kind, pressed in ((QEvent.Type.MouseMove, NO_BUTTON),) * 2 + (
        (QEvent.Type.MouseButtonPress, button),
        (QEvent.Type.MouseButtonRelease, button),
    ):
        QApplication.sendEvent(
            canvas.viewport(), QMouseEvent(kind, QPointF(at.x(), at.y()), pressed, pressed, Qt.KeyboardModifier.NoModifier)
        )
        pause(30)


class TestShapes(User):
    def setUp(self):
        super().setUp()
        self.start(plots=[plot(0), plot(100), plot(200)])

    def take_up(self, layer, tool):
        QgsProject.instance().setTopologicalEditing(True)
        iface.messageBar().clearWidgets()
        iface.setActiveLayer(layer)
        pause(50)
        layer.startEditing()
        iface.mapCanvas().setExtent(QgsRectangle(EAST - 40, NORTH - 40, EAST + 340, NORTH + 140))
        iface.mapCanvas().refresh()
        iface.mapCanvas().waitWhileRendering()
        iface.mapCanvas().snappingUtils().locatorForLayer(layer).init()
        QTimer.singleShot(0, iface.mainWindow().findChild(QAction, tool).trigger)

    def put_down(self, layer):
        self.assertTrue(layer.isModified(), "the tool has changed nothing")
        iface.actionPan().trigger()
        self.assertTrue(layer.commitChanges(), layer.commitErrors())
        self.settle()

    def drag(self, layer, *moves):
        self.take_up(layer, "mActionVertexToolActiveLayer")
        pause(50)
        for start, end in moves:
            done = layer.undoStack().index()
            # The tool finds no vertex while QGIS is still indexing the layer, so a person tries again.
            for _attempt in range(20):
                click(*start)
                click(*end)
                if layer.undoStack().index() > done:
                    break
                click(*end, Qt.MouseButton.RightButton)
                pause(200)
        self.put_down(layer)

    def rival_drags(self, *moves):
        theirs = QgsProject.instance().addMapLayer(QgsVectorLayer(self.net.rival.database + "|layername=plots", "theirs"))
        self.drag(theirs, *moves)
        QgsProject.instance().removeMapLayer(theirs)

    def merge(self, *fids):
        self.layer("plots").selectByIds(list(fids))
        self.take_up(self.layer("plots"), "mActionMergeFeatures")
        self.settle(answer("OK"))
        self.put_down(self.layer("plots"))

    def split(self, start, end):
        self.take_up(self.layer("plots"), "mActionSplitFeatures")
        pause(50)
        click(*start)
        click(*end)
        click(*end, Qt.MouseButton.RightButton)
        self.put_down(self.layer("plots"))

    def plots(self, site):
        return [ogr.CreateGeometryFromWkt(site.shape("plots", fid)) for (fid,) in site.rows("SELECT fid + 0 FROM plots ORDER BY fid")]

    def assert_covered(self, count):
        """Demands that central's plots cover the ground that they did, once."""
        plots, ground = self.plots(self.net.central), ogr.Geometry(ogr.wkbPolygon)
        for each in plots:
            ground = ground.Union(each)
        self.assertEqual(len(plots), count)
        self.assertAlmostEqual(ground.Area(), 30000, places=4)
        self.assertAlmostEqual(sum(each.Area() for each in plots), 30000, places=4)

    def settle_group(self, choice):
        self.round_trip()
        self.assert_covered(3)
        (listed,) = self.listed("Conflicts")
        self.assertIn(" more: ", listed)
        self.click("Conflicts", listed)
        panel = self.plugin.conflict
        self.assertIn("The same choice settles", words(panel))
        drawn = [sum(band.asGeometry().area() for band in panel.overlays[side].bands.values()) for side in ("base", "unit")]
        self.assertAlmostEqual(*drawn, places=4, msg="the group's versions cover the same ground")
        self.assertGreater(drawn[0], 9000)
        self.press(panel, choice)
        self.round_trip()
        self.assertEqual(self.net.central.satchel("conflicts", "list"), [])

    def test_a_merge_against_a_nudge(self):
        self.rival_drags(((100, 50), (115, 50)))
        self.merge(1, 2)
        self.settle_group("Keep central's")
        self.assert_covered(3)
        self.assertGreater(self.plots(self.net.central)[0].Area(), 10500)

        self.rival_drags(((200, 50), (215, 50)))
        self.merge(1, 2)
        self.settle_group("Keep mine")
        self.assert_covered(2)

    def test_a_split_against_a_nudge(self):
        for choice, count in (("Keep central's", 3), ("Keep mine", 4)):
            west, east = (x - EAST for x in self.plots(self.net.central)[1].GetEnvelope()[:2])
            self.rival_drags(((west, 50), (west - 15, 50)), ((east, 50), (east + 15, 50)))
            self.split((170, -20), (170, 120))
            self.settle_group(choice)
            self.assert_covered(count)

    def test_opposite_ends_of_one_polygon(self):
        self.rival_drags(((100, 50), (85, 50)))
        self.drag(self.layer("plots"), ((200, 50), (215, 50)))
        theirs, mine = (
            self.plots(self.net.rival),
            [ogr.CreateGeometryFromWkt(f.geometry().asWkt()) for f in self.layer("plots").getFeatures()],
        )
        self.round_trip()
        self.assertEqual(self.net.central.satchel("conflicts", "list"), [])
        self.assert_covered(3)
        self.assertAlmostEqual(self.plots(self.net.central)[1].Area(), theirs[1].Area() + mine[1].Area() - 10000, places=3)
        self.assertGreater(self.plots(self.net.central)[1].Area(), 11000)
