"""The Spectrum dock's table of one voxel's metabolites."""

from typing import Any

import numpy as np
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QBrush, QColor
from qtpy.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem, QWidget

from napari_mrs.inspection import VoxelFit
from napari_mrs.viewer.widgets import changing_label, stack

_FIRST = "tnaa", "tcho", "tcr", "glx", "ins", "lac", "lipid"
_FAINT = QColor(140, 140, 140)
_COLUMNS = {
    "": "Click a row to draw that metabolite. Grey rows were not detected.",
    "/ tCr": "The molar ratio to total creatine, ± its standard deviation",
    "mM": "The concentration, scaled by the water reference",
    "SD": "The standard deviation of the fitted amount, in % of it",
}
_MM_COLUMN = 2


class FitTable(QWidget):
    """tCho/tNAA, and a row a metabolite. The row that is chosen stays so from voxel to voxel."""

    chosen = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.key = ""
        self._keys: list[str] = []
        self._rows: list[list[QTableWidgetItem]] = []
        self.heading = changing_label("font-weight: bold")
        self.heading.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        self.cells = QTableWidget(0, len(_COLUMNS))
        for column, (name, tip) in enumerate(_COLUMNS.items()):
            self.cells.setHorizontalHeaderItem(column, heading := QTableWidgetItem(name))
            heading.setToolTip(tip)
        for column, width in ((0, 62), (2, 42), (3, 44)):
            self.cells.setColumnWidth(column, width)
        self.cells.horizontalHeader().setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        self.cells.verticalHeader().hide()
        self.cells.verticalHeader().setMinimumSectionSize(1)
        self.cells.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 4)
        self.cells.setStyleSheet("QTableView::item, QHeaderView::section { padding: 0 }")
        self.cells.setShowGrid(False)
        self.cells.setWordWrap(False)
        self.cells.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.cells.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.cells.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.cells.itemSelectionChanged.connect(self._on_selection)
        stack(self, self.heading, self.cells)

    def show_fit(self, fit: VoxelFit | None, left_out: str) -> None:
        """A voxel that is `left_out` shows no numbers, as they cannot be trusted."""
        by_key = {row["key"]: row for row in fit.table} if fit else {}
        keys = [key for key in dict.fromkeys([*_FIRST, *by_key]) if key in by_key]
        if keys and keys != self._keys:
            self._list(keys, [by_key[key]["name"] for key in keys])
        ratio = next((x for x in (fit.ratios if fit else ()) if x.startswith("tCho/tNAA")), "")
        self.heading.setText(f"Left out: {left_out}" if left_out else ratio)
        if keys:
            self.cells.setColumnHidden(_MM_COLUMN, by_key[keys[0]]["unit"] != "mM")
        for key, cells in zip(self._keys, self._rows, strict=True):
            row = None if left_out else by_key.get(key)
            ink = QBrush() if row and row["detected"] else QBrush(_FAINT)
            for cell, text in zip(cells[1:], _texts(row) if row else ("", "", ""), strict=True):
                cell.setText(text)
            for cell in cells:
                cell.setForeground(ink)

    def _list(self, keys: list[str], names: list[str]) -> None:
        self._keys = keys
        self.cells.blockSignals(True)
        self.cells.clearSelection()
        self.cells.setRowCount(len(keys))
        self._rows = [[QTableWidgetItem(text) for text in (name, "", "", "")] for name in names]
        for at, cells in enumerate(self._rows):
            for column, cell in enumerate(cells):
                self.cells.setItem(at, column, cell)
                if column:
                    cell.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
        self.key = self.key if self.key in keys else ""
        if self.key:
            self.cells.selectRow(keys.index(self.key))
        self.cells.blockSignals(False)

    def _on_selection(self) -> None:
        self.key = next((self._keys[cell.row()] for cell in self.cells.selectedItems()), "")
        self.chosen.emit()


def _texts(row: dict[str, Any]) -> tuple[str, str, str]:
    ratio, sd = row["to_tcr"], row["to_tcr_sd"]
    digits = 1 if ratio >= 10 else 2
    over_creatine = "" if np.isnan(ratio) else f"{ratio:.{digits}f} ± {sd:.{digits}f}"
    if row["to_tcr_bound"]:
        over_creatine = f"> {ratio:.{digits}f}"
    if np.isnan(ratio) and not row["detected"]:
        over_creatine = "not detected"
    share = f"{row['sd'] / row['amount']:.0%}" if row["detected"] else ""
    if row["key"] == "tcr" and row["detected"]:
        over_creatine = "1"
    return over_creatine, f"{row['amount']:.1f}", share
