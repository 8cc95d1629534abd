"""The plugin's words in the user's language, from i18n/LANGUAGE/LC_MESSAGES/satchel.mo."""

import gettext
from pathlib import Path

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QDateTime, QLocale, Qt

_catalogue = gettext.translation("satchel", Path(__file__).with_name("i18n"), [QgsApplication.locale()], fallback=True)
_ = _catalogue.gettext
ngettext = _catalogue.ngettext


def when(time: str) -> str:
    """Returns one of satchel's times as the user's clock shows it."""
    local = QDateTime.fromString(time, Qt.DateFormat.ISODate).toLocalTime()
    return str(QLocale().toString(local, QLocale.FormatType.ShortFormat))


def sentence(text: str) -> str:
    """Starts one of satchel's messages with a capital, unless its first word may be a name such as a file's."""
    return text[:1].upper() + text[1:] if text.partition(" ")[0].isalpha() else text
