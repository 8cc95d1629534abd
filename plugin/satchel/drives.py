"""Lists the drives that may be sticks."""

from __future__ import annotations

import sys

from qgis.PyQt.QtCore import QStorageInfo

_MOUNTS = ("/media/", "/run/media/", "/mnt/", "/Volumes/")


def plugged_in() -> list[str]:
    """Returns their roots. A drive that does not answer can hold it up, so it belongs in a background task."""
    return [volume.rootPath() for volume in QStorageInfo.mountedVolumes() if volume.isReady() and _may_be_stick(volume)]


def _may_be_stick(volume: QStorageInfo) -> bool:
    if sys.platform == "win32":
        # A disk on USB counts as fixed, like the system's own. A share has no volume id.
        return not volume.isRoot() and bytes(volume.device()).startswith(b"\\\\?\\Volume")
    return str(volume.rootPath()).startswith(_MOUNTS)
