"""satchel in QGIS. The plugin holds no sync logic: it runs the program satchel, and shows what that says."""

from qgis.gui import QgisInterface

from .plugin import Plugin


def classFactory(iface: QgisInterface) -> Plugin:
    """Is called by QGIS, under this name."""
    return Plugin(iface)
