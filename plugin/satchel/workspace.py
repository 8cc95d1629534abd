"""The node that the plugin is working with, and what satchel last said of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from qgis.core import QgsCoordinateReferenceSystem, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, pyqtSignal

from . import layers, nodes
from .model import Change, Conflict, Layer, Status
from .nodes import Node
from .presence import Presence
from .process import Failure, Reply
from .program import Program
from .runner import Runner
from .words import _

if TYPE_CHECKING:
    from .runner import Flow

# The panel lists so many features of each kind, and counts the rest.
LISTED = 500
_MOST_TO_COMPARE = 10_000


@dataclass
class State:
    status: Status
    layers: dict[str, Layer]
    conflicts: list[Conflict] = field(default_factory=list)
    waiting: list[Change] = field(default_factory=list)
    arrived: list[Change] = field(default_factory=list)

    @property
    def is_central(self) -> bool:
        return self.status["role"] == "central"

    @property
    def may_administer(self) -> bool:
        return self.is_central or self.status.get("admin", False)


class Workspace(QObject):
    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.runner = Runner()
        self.program = Program()
        self.presence = Presence()
        self.node: Node | None = None
        # state is None until the node has been read, and if that has failed. trouble then says why.
        self.state: State | None = None
        self.trouble: Failure | None = None
        # project_version is that of the project's file when QGIS last read or saved it.
        self.project_version = ("", 0, 0)
        self._refresh_is_queued = False

    def use(self, node: Node | None) -> None:
        """Turns to a node. Only a flow may call it, so that no other flow finds itself at another node."""
        self.node, self.state, self.trouble = node, None, None
        if node:
            nodes.remember(node)
        self.changed.emit()

    def switch(self, node: Node | None) -> Flow[None]:
        self.use(node)
        yield from self.read()

    def follow_project(self) -> Flow[None]:
        """Turns to the node whose layers the project has, or else stays with the last one used."""
        known = nodes.known()
        node = next((node for node in known if layers.of_node(node)), known[0] if known else None)
        if node != self.node:
            self.use(node)
        yield from self.read()

    def call(self, *arguments: str, passphrase: str = "") -> Flow[Reply]:
        return self.program.call(self.current().folder, *arguments, passphrase=passphrase)

    def current(self) -> Node:
        if not self.node:
            raise Failure(_("Join a network first, or choose a node's folder."))
        return self.node

    def ready(self) -> State:
        if not self.state:
            raise self.trouble or Failure(_("Join a network first, or choose a node's folder."))
        return self.state

    def refresh(self) -> None:
        """Has the node read again in the background."""
        if not self._refresh_is_queued:
            self._refresh_is_queued = True
            self.runner.start("", self._refresh())

    def _refresh(self) -> Flow[None]:
        self._refresh_is_queued = False
        yield from self.read()

    def read(self) -> Flow[None]:
        try:
            self.state = (yield from self._read_state(self.node)) if self.node else None
            self.trouble = None
        except Failure as failure:
            self.state, self.trouble = None, failure
        self.presence.announce(nodes.known())
        self.changed.emit()

    def _read_state(self, node: Node) -> Flow[State]:
        if not self.state:
            node.database = (yield from self.call("config")).value["db"]
            nodes.remember(node)
        status: Status = (yield from self.call("status")).value
        state = State(status, {layer["name"]: layer for layer in (yield from self.call("layer", "list")).value})
        state.conflicts = (yield from self.call("conflicts", "list")).value
        # Listing means comparing every edit again, and editors cannot save meanwhile.
        if state.is_central or status["unsent"] <= _MOST_TO_COMPARE:
            state.waiting = (yield from self.call("diff", f"--limit={LISTED}")).value
        if "arrived" in status:
            state.arrived = (yield from self.call("diff", "--arrived", f"--limit={LISTED}")).value
        return state

    def synced(self, name: str) -> Layer:
        """Returns a layer by its name. One that is no longer synced has no table and no geometry."""
        gone: Layer = {"name": name, "table": "", "key": []}
        return self.state.layers.get(name, gone) if self.state else gone

    def on_map(self, name: str) -> list[QgsVectorLayer]:
        """Returns the project's layers that show a synced one."""
        synced = self.synced(name)
        return [layer for layer in layers.vectors_of(self.node) if layers.shows(layer, synced)] if self.node else []

    def crs(self, name: str) -> QgsCoordinateReferenceSystem:
        """Returns the system in which a layer is drawn. A project may have corrected the table's."""
        shown = (layer.crs() for layer in self.on_map(name) if layer.crs().isValid())
        return next(shown, layers.crs_of(self.synced(name)))

    def behind(self, layer: object) -> Layer | None:
        """Returns the synced layer that one of the project's shows, if any."""
        if not (self.node and self.state and isinstance(layer, QgsVectorLayer) and layers.reads(layer, self.node)):
            return None
        return next((synced for synced in self.state.layers.values() if layers.shows(layer, synced)), None)
