from network import Network, Site
from qgis.core import QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QDate, Qt
from user import User, answer, iface


def tick_trees(choices):
    choices.findItems("trees", Qt.MatchFlag.MatchExactly)[0].setCheckState(Qt.CheckState.Checked)


class TestAdmin(User):
    def test_at_central(self):
        net = Network(self.home, trees=20)
        self.use(net.central)
        project = QgsProject.instance()
        for name in ("trees", "plots"):
            project.addMapLayer(QgsVectorLayer(f"{net.central.database}|layername={name}", name, "ogr"))
        self.choose("Publish")
        self.assertIn("Save the project first", self.messages())
        project.setFileName(str(self.home / "office/forest.qgz"))
        self.choose("Publish", answer("Save and publish"))

        iface.setActiveLayer(self.layer("plots"))
        self.layer("plots").selectAll()
        invite = self.home / "west.invite"
        self.choose(
            "Add a unit",
            answer("Add", Name="south", Invite=invite),
            answer("Add", "Tick the layers", Layers=tick_trees),
            answer("Cancel", "south"),
        )
        self.assertEqual([layer["by_area"] for layer in net.central.satchel("layer", "list")], [False, False])
        self.choose("Add a unit", answer("Add", Name="west", Invite=invite, Layers=tick_trees))
        self.sync()
        (self.home / "west").mkdir()
        west = Site(self.home / "west/node", self.home / "west/west.gpkg")
        west.satchel("join", invite, "--db", west.database)
        west.satchel("sync", net.stick)
        self.assertEqual(west.rows("SELECT count(*) FROM trees"), [(10,)])
        self.assertEqual(west.satchel("status")["projects"], [str(self.home / "west/forest.qgz")])

        for _ in range(2):
            self.choose("Map the units")
        (units,) = project.mapLayersByName("Units")
        self.assertEqual({unit["name"]: unit["freshness"] for unit in units.getFeatures()}, {"south": "fresh", "west": "never"})
        self.assertAlmostEqual(next(units.getFeatures("name = 'west'")).geometry().centroid().asPoint().x(), 7.439, 2)
        self.assertEqual(units.renderer().classAttribute(), "freshness")
        self.assertIn("south", self.messages())

        iface.setActiveLayer(self.layer("trees"))
        today = QDate.currentDate()
        self.choose(
            "Layer as of",
            answer("Add", Date=lambda day: day.setDate(QDate(2020, 1, 1))),
            answer("Add", "goes back only to", Date=lambda day: day.setDate(today)),
        )
        past = self.layer(f"trees as of {today.toString('yyyy-MM-dd')}")
        self.assertEqual((past.featureCount(), past.readOnly()), (20, True))
