"""Messages, questions and forms. Qt takes text that looks like HTML for HTML, so users' text goes through these."""

from __future__ import annotations

import html
from collections.abc import Callable, Iterable

from qgis.core import Qgis
from qgis.gui import QgisInterface, QgsFileWidget
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QLabel, QMessageBox, QPushButton, QVBoxLayout, QWidget

from .process import Cancelled
from .words import _, sentence


def label(text: str = "", bold: bool = False) -> QLabel:
    widget = QLabel()
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setText(text)
    widget.setWordWrap(True)
    widget.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    font = widget.font()
    font.setBold(bold)
    widget.setFont(font)
    return widget


def button(text: str, act: Callable[[], object]) -> QPushButton:
    widget = QPushButton(text.replace("&", "&&"))
    widget.clicked.connect(lambda: act())
    return widget


def tooltip(text: str) -> str:
    return f'<p style="white-space: pre-wrap">{html.escape(text)}</p>'


def tell(iface: QgisInterface, text: str, level: Qgis.MessageLevel = Qgis.MessageLevel.Success) -> None:
    """Shows a message over the map. One that is not of a success stays until it is closed."""
    seconds = 8 if level == Qgis.MessageLevel.Success else 0
    iface.messageBar().pushMessage("satchel", html.escape(sentence(text)).replace("\n", "<br>"), level, seconds)


def withdraw_messages(iface: QgisInterface) -> None:
    for item in iface.messageBar().items():
        if item.title() == "satchel":
            iface.messageBar().popWidget(item)


def warn(iface: QgisInterface, warnings: Iterable[str]) -> None:
    text = "\n".join(map(sentence, warnings))
    if text:
        tell(iface, text, Qgis.MessageLevel.Warning)


def ask(iface: QgisInterface, question: str, *answers: str) -> int:
    """Returns the place of the answer that the user has chosen, or raises Cancelled."""
    box = QMessageBox(QMessageBox.Icon.Question, "satchel", question, QMessageBox.StandardButton.Cancel, iface.mainWindow())
    box.setTextFormat(Qt.TextFormat.PlainText)
    buttons = [box.addButton(answer, QMessageBox.ButtonRole.AcceptRole) for answer in answers]
    box.exec()
    box.deleteLater()
    if box.clickedButton() not in buttons:
        raise Cancelled
    return buttons.index(box.clickedButton())


def path_field(mode: QgsFileWidget.StorageMode, files: str = "") -> QgsFileWidget:
    field = QgsFileWidget()
    field.setStorageMode(mode)
    field.setFilter(files)
    return field


def path_in(field: QgsFileWidget) -> str:
    # Windows copies a path with quotes around it.
    return str(field.filePath()).strip(' "')


class Form(QDialog):
    """A dialog of labelled fields. It can be shown again, with what was typed and why that did not work."""

    def __init__(self, iface: QgisInterface, title: str, verb: str, introduction: str = "") -> None:
        super().__init__(iface.mainWindow())
        self.setWindowTitle(title)
        self.setMinimumWidth(520)
        self._rows = QFormLayout()
        self._complaint = label(bold=True)
        self._buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        self._buttons.button(QDialogButtonBox.StandardButton.Ok).setText(verb)
        self._buttons.accepted.connect(self.accept)
        self._buttons.rejected.connect(self.reject)
        column = QVBoxLayout(self)
        if introduction:
            column.addWidget(label(introduction))
        column.addLayout(self._rows)
        column.addWidget(self._complaint)

    def add(self, name: str, field: QWidget) -> QWidget:
        field.setAccessibleName(name)
        self._rows.addRow(name, field)
        return field

    def fill_in(self, complaint: str = "") -> None:
        """Returns when the user has confirmed the form, or raises Cancelled."""
        self._complaint.setText(sentence(complaint))
        self._complaint.setVisible(bool(complaint))
        # The widget that is added last is the last for the Tab key.
        self._buttons.setParent(None)
        self.layout().addWidget(self._buttons)
        self._buttons.button(QDialogButtonBox.StandardButton.Ok).setDefault(True)
        self.adjustSize()
        if not self.exec():
            raise Cancelled

    def __enter__(self) -> Form:  # noqa: PYI034
        return self

    def __exit__(self, *_exception: object) -> None:
        self.deleteLater()


def verb_of(op: str, removed: bool = False) -> str:
    if removed:
        return _("moved out of your area")
    return {"insert": _("added"), "update": _("changed"), "delete": _("deleted")}[op]
