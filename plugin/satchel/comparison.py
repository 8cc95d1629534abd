"""A conflict's versions side by side, where the user picks values and types corrections."""

from __future__ import annotations

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QAbstractItemView, QHeaderView, QLineEdit, QTableWidget, QTableWidgetItem

from .model import Column, Value
from .widgets import tooltip
from .words import _

BASE, UNIT, CENTRAL, CORRECTION = range(4)
_TINTS = {UNIT: QColor(224, 96, 0, 50), CENTRAL: QColor(11, 100, 160, 50)}


class Comparison(QTableWidget):
    def __init__(self) -> None:
        super().__init__(0, 4)
        self._columns: list[Column] = []
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.itemChanged.connect(self._keep_one_pick)

    def show_columns(self, columns: list[Column], unit: str, typed: dict[str, str]) -> None:
        # What has changed comes first, since a table may have a hundred columns.
        self._columns = sorted(columns, key=lambda c: (not (c["by_unit"] and c["by_central"]), not (c["by_unit"] or c["by_central"])))
        self.setRowCount(0)
        self.setRowCount(len(columns))
        self.setHorizontalHeaderLabels([_("Before"), unit, _("Central"), _("Correction")])
        self.setVerticalHeaderLabels([column["name"] for column in self._columns])
        for row, column in enumerate(self._columns):
            takes_unit = column["by_unit"] and not column["by_central"]
            self.setItem(row, BASE, _cell(column["base"]))
            self._set_side(row, UNIT, column["unit"], column["by_unit"], takes_unit if column["differs"] else None)
            self._set_side(row, CENTRAL, column["central"], column["by_central"], not takes_unit if column["differs"] else None)
            if column["typeable"]:
                field = QLineEdit(typed.get(column["name"], ""))
                field.setFrame(False)
                field.setPlaceholderText(_("type here"))
                field.setToolTip(_("Replaces this value in the version that you keep. NULL empties it."))
                self.setCellWidget(row, CORRECTION, field)

    def _set_side(self, row: int, side: int, value: Value | None, changed: bool, picked: bool | None) -> None:
        item = _cell(value)
        if changed:
            item.setBackground(_TINTS[side])
        if picked is not None:
            item.setFlags(item.flags() | Qt.ItemFlag.ItemIsUserCheckable)
            item.setCheckState(_state(picked))
        self.setItem(row, side, item)

    def _keep_one_pick(self, item: QTableWidgetItem) -> None:
        other = self.item(item.row(), UNIT + CENTRAL - item.column()) if item.column() in _TINTS else None
        if other and other.flags() & Qt.ItemFlag.ItemIsUserCheckable:
            other.setCheckState(_state(item.checkState() != Qt.CheckState.Checked))

    def taken(self) -> list[str]:
        """Returns the columns in which the unit's value is picked."""
        return [c["name"] for row, c in enumerate(self._columns) if self.item(row, UNIT).checkState() == Qt.CheckState.Checked]

    def corrections(self) -> dict[str, str]:
        fields = ((column["name"], self.cellWidget(row, CORRECTION)) for row, column in enumerate(self._columns))
        return {name: field.text() for name, field in fields if field and field.text()}


def _state(checked: bool) -> Qt.CheckState:
    return Qt.CheckState.Checked if checked else Qt.CheckState.Unchecked


def _cell(value: Value | None) -> QTableWidgetItem:
    value = value or {"text": _("no feature"), "placeholder": True}
    item = QTableWidgetItem(value["text"])
    item.setFlags(Qt.ItemFlag.ItemIsEnabled)
    item.setToolTip(tooltip(value["text"]))
    # satchel's own words must not pass for a value.
    font = item.font()
    font.setItalic(value.get("placeholder", False))
    item.setFont(font)
    return item
