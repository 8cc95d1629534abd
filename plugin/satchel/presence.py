"""Tells whether another QGIS on this computer has a node's layers open, and so may have unsaved edits of them."""

from __future__ import annotations

import hashlib
import os
import tempfile
from pathlib import Path

from qgis.PyQt.QtCore import QLockFile

from . import layers
from .nodes import Node


class Presence:
    """Holds a lock for each node whose layers this QGIS has open."""

    def __init__(self) -> None:
        self._locks: list[QLockFile] = []

    def announce(self, nodes: list[Node]) -> None:
        self.leave()
        for node in filter(layers.of_node, nodes):
            lock = _lock(lock_path(node, str(os.getpid())))
            lock.tryLock(0)
            self._locks.append(lock)

    def leave(self) -> None:
        for lock in self._locks:
            lock.unlock()
        self._locks.clear()


def is_open_elsewhere(node: Node) -> bool:
    pattern = lock_path(node, "*")
    others = set(pattern.parent.glob(pattern.name)) - {lock_path(node, str(os.getpid()))}
    # Qt takes over the lock of a QGIS that has crashed, and removes it as the object goes.
    return not all(_lock(path).tryLock(0) for path in others)


def lock_path(node: Node, process: str) -> Path:
    name = hashlib.sha256(os.fsencode(os.path.realpath(node.folder))).hexdigest()[:16]
    return Path(tempfile.gettempdir(), f"satchel-qgis-{name}-{process}.lock")


def _lock(path: Path) -> QLockFile:
    lock = QLockFile(str(path))
    # By default Qt would take any lock for stale after half a minute.
    lock.setStaleLockTime(0)
    return lock
