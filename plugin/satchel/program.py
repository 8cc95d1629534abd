"""Finds the program satchel, checks its version, and calls it."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from qgis.core import QgsSettings

from .process import Command, Failure, Reply
from .runner import Job
from .words import _

if TYPE_CHECKING:
    from .runner import Flow

RELEASES = "https://github.com/satchel-sync/satchel/releases"
_SETTING = "satchel/program"
# The least "supervision" that `satchel version` must report.
_SUPERVISION = 1


class NoProgram(Failure):
    """The program is missing, or too old."""


def _candidates() -> list[Path]:
    folders = [Path(folder) for folder in os.get_exec_path()]
    if sys.platform == "win32":
        # QGIS's launcher replaces PATH. Only an .exe will do, since Windows runs a .bat through a shell.
        name = "satchel.exe"
        for root in ("LOCALAPPDATA", "ProgramFiles", "USERPROFILE"):
            folders += [Path(os.environ.get(root, ""), below) for below in ("satchel", "Programs/satchel")]
    else:
        name = "satchel"
        folders += [Path("/usr/local/bin"), Path("/opt/homebrew/bin"), Path.home() / ".local/bin", Path.home() / "bin"]
    folders.append(Path.home() / "go/bin")
    # A relative folder could be one that came on a stick.
    return [folder / name for folder in folders if folder.is_absolute()]


def _how_to_get() -> str:
    return _("Get satchel from your administrator or from {address}, unpack it, and choose the program.").format(address=RELEASES)


class Program:
    def __init__(self) -> None:
        self._checked = ""

    def choose(self, path: str) -> Flow[None]:
        """Keeps a path as the setting, if it is a satchel that will do."""
        yield from self._check(path)
        QgsSettings().setValue(_SETTING, path)

    def call(self, folder: str, *arguments: str, passphrase: str = "") -> Flow[Reply]:
        """Runs a command at the node in a folder. Users' text must be given as --flag=text, or after "--"."""
        if not os.path.isfile(self._checked):
            yield from self._check(self._find())
        command = Command([self._checked, "--json", "--supervised", f"--node={folder}", *arguments], passphrase)
        reply: Reply = yield Job(command.run)
        return reply

    def _find(self) -> str:
        for path in [QgsSettings().value(_SETTING, "", str), *map(str, _candidates())]:
            if os.path.isfile(path) and os.access(path, os.X_OK):
                return str(path)
        raise NoProgram(_("The program satchel was not found.") + " " + _how_to_get())

    def _check(self, path: str) -> Flow[None]:
        try:
            reply = yield Job(Command([path, "version", "--json"]).run)
            version, supervision = reply.value["version"], reply.value.get("supervision", 0)
        except (Failure, KeyError, TypeError) as error:
            raise NoProgram(_("{path} is not a satchel that runs here.").format(path=path) + " " + _how_to_get()) from error
        if supervision < _SUPERVISION:
            text = _("{path} is satchel {version}, which is too old for this plugin.").format(path=path, version=version)
            raise NoProgram(text + " " + _how_to_get())
        self._checked = path
