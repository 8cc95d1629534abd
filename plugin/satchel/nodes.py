"""Remembers which nodes this computer has, and where each was last synced."""

from __future__ import annotations

import itertools
import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from qgis.core import QgsSettings
from qgis.PyQt.QtCore import QStandardPaths

_SETTING = "satchel/nodes"


@dataclass
class Node:
    folder: str
    # database is a GeoPackage's path, or a URL with no password.
    database: str = ""
    # boxes are the last that were synced with, the latest first.
    boxes: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        return os.path.basename(self.folder)

    @property
    def is_postgres(self) -> bool:
        return "://" in self.database


def _home() -> Path:
    """Returns where joined nodes keep their keys: outside the folder that is copied to tablets, and outside any QGIS profile."""
    return Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation), "satchel-nodes")


def new_folder(name: str) -> str:
    folders = (_home() / (name if n == 1 else f"{name}-{n}") for n in itertools.count(1))
    return str(next(folder for folder in folders if not folder.exists()))


def is_node(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, "satchel.json"))


def known() -> list[Node]:
    """Returns the nodes, the one last used first. Those that were joined in another profile are among them."""
    nodes = _stored()
    folders = {node.folder for node in nodes}
    nodes += [Node(str(folder)) for folder in sorted(_home().glob("*")) if str(folder) not in folders]
    return [node for node in nodes if is_node(node.folder)]


def remember(node: Node) -> None:
    nodes = [node, *(other for other in _stored() if other.folder != node.folder)]
    QgsSettings().setValue(_SETTING, json.dumps([asdict(each) for each in nodes]))


def _stored() -> list[Node]:
    return [Node(**fields) for fields in json.loads(QgsSettings().value(_SETTING, "[]", str))]
