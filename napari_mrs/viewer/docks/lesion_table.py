"""The table of the lesions in view. Qt asks only for the cells that it shows, so it has no cap."""

from collections.abc import Mapping
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QItemSelection, QItemSelectionModel, Qt
from qtpy.QtWidgets import QHeaderView, QTableView, QTreeWidget, QTreeWidgetItem

from napari_mrs.data import Table, Volume

_ROW_HEIGHT, _ROWS_IN_VIEW, _WIDTH = 22, 6, 320
_ROLES = Qt.ItemDataRole
_SIZES = {"volume_ml": "mL", "diameter_mm": "⌀ mm"}
_OF_PET = {"max": "SUVmax", "suvpeak": "SUVpeak", "tlg": "TLG"}


def number(value: float | None) -> str:
    """To three figures, which is all that an outline can carry, and at most two decimals."""
    if value is None:
        return "–"
    if 0 < abs(value) < 0.01:
        return f"{value:.1g}"
    return f"{value:.{2 - (abs(value) >= 9.995) - (abs(value) >= 99.95)}f}"


def pet_in(row: dict[str, Any]) -> str | None:
    """The name of the first channel that was measured as SUV."""
    return next((name.removesuffix("_tlg") for name in row if name.endswith("_tlg")), None)


def _headings(rows: Table) -> dict[str, str]:
    """By column: first what a report quotes, and then the others as the file names them."""
    if not rows:
        return {"lesion": "Lesion", **_SIZES}
    pet = pet_in(rows[0])
    first = {"lesion": "Lesion"} | {name: x for name, x in _SIZES.items() if name in rows[0]}
    first |= {f"{pet}_{what}": heading for what, heading in _OF_PET.items() if pet}
    rest = sorted(
        rows[0].keys() - {*first, "class"},
        key=lambda name: (not name.endswith("_mean"), [*rows[0]].index(name)),
    )
    return first | {name: _heading(name) for name in rest}


def _heading(column: str) -> str:
    words = column.removeprefix("volume_").replace("diameter", "⌀").replace("_ml", " mL")
    return words.replace("_", " ")


class _Rows(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.rows: Table = []  # as they are sorted
        self.headings = _headings([])
        self.is_stale = False
        self._sorted_by = "lesion", False

    def fill(self, rows: Table) -> None:
        self.beginResetModel()
        self.headings, (name, is_falling) = _headings(rows), self._sorted_by
        name = name if name in self.headings else "lesion"
        known = sorted(
            (r for r in rows if r[name] is not None), key=lambda r: r[name], reverse=is_falling
        )
        self.rows = known + [row for row in rows if row[name] is None]
        self.endResetModel()

    def sort(self, column: int, order: Any = Qt.SortOrder.AscendingOrder) -> None:
        if 0 <= column < len(self.headings):
            self._sorted_by = [*self.headings][column], order == Qt.SortOrder.DescendingOrder
            self.fill(self.rows)

    def rowCount(self, parent: Any = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: Any = None) -> int:
        return len(self.headings)

    def headerData(self, section: int, orientation: Any, role: int = _ROLES.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.headings):
            return None
        name, heading = [*self.headings.items()][section]
        return (
            heading if role == _ROLES.DisplayRole else name if role == _ROLES.ToolTipRole else None
        )

    def data(self, index: Any, role: int = _ROLES.DisplayRole) -> Any:
        if role != _ROLES.DisplayRole:
            return None
        row, name = self.rows[index.row()], [*self.headings][index.column()]
        if self.is_stale:  # No number may stand beside an outline that it is not of.
            return "…"
        return f"{row['lesion']} {row['class']}" if name == "lesion" else number(row[name])


class LesionTable(QTableView):
    def __init__(self) -> None:
        super().__init__()
        self.rows = _Rows(self)
        self.setModel(self.rows)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(_ROW_HEIGHT)
        self.horizontalHeader().setMinimumSectionSize(20)
        self.horizontalHeader().setHighlightSections(False)
        self.sortByColumn(0, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.horizontalHeader().setSortIndicatorShown(False)  # It would take a column's width.
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # The keys stay with the canvas.
        self.setWordWrap(False)

    def fill(self, rows: Table) -> None:
        self.rows.is_stale = False
        self.rows.fill(rows)
        width, every = self.fontMetrics().horizontalAdvance, range(len(rows))
        ends = {*every[:8], *every[-2:]}  # The largest and the smallest have the longest numbers.
        for column, heading in enumerate(self.rows.headings.values()):
            cells = (self.rows.index(at, column).data() for at in ends)
            self.setColumnWidth(column, min(max(map(width, (heading, "0.00", *cells))) + 9, 130))
        # Room for the heading, any scroll bar and the first rows, and for more if the dock has it.
        others, count = 1 + (self.horizontalHeader().length() > _WIDTH), len(rows) or 1
        self.setMinimumHeight((others + min(count, _ROWS_IN_VIEW)) * _ROW_HEIGHT + 4)
        self.setMaximumHeight((others + count) * _ROW_HEIGHT + 4)

    def mark_stale(self, is_stale: bool) -> None:
        self.rows.is_stale = is_stale
        self.viewport().update()

    @property
    def chosen(self) -> list[int]:
        """The numbers of the lesions that are selected."""
        spans = self.selectionModel().selection()
        rows = (at for span in spans for at in range(span.top(), span.bottom() + 1))  # type: ignore[attr-defined]
        return sorted({self.rows.rows[at]["lesion"] for at in rows})

    def choose(self, lesion: int) -> None:
        """Select one lesion, or with 0 none."""
        at = next((at for at, row in enumerate(self.rows.rows) if row["lesion"] == lesion), None)
        if at is None:
            self.clearSelection()
            return
        flags, index = QItemSelectionModel.SelectionFlag, self.rows.index(at, 0)
        self.selectionModel().select(
            QItemSelection(index, index), flags.ClearAndSelect | flags.Rows
        )
        self.scrollTo(self.rows.index(at, max(self.columnAt(0), 0)))


class LesionDetails(QTreeWidget):
    """One lesion's measurements from the top down, in a reader's words."""

    def __init__(self) -> None:
        super().__init__()
        self.setColumnCount(2)
        self.setHeaderHidden(True)
        self.setRootIsDecorated(False)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSelectionMode(QTreeWidget.SelectionMode.NoSelection)
        self.setMinimumHeight(3 * _ROW_HEIGHT)
        self.setSizeAdjustPolicy(QTreeWidget.SizeAdjustPolicy.AdjustToContents)
        self.setStyleSheet("QTreeView { background: transparent } QTreeView::item { padding: 1px }")
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.ResizeToContents)

    def fill(self, row: dict[str, Any], channels: Mapping[str, Volume]) -> None:
        self.clear()
        self.addTopLevelItems([QTreeWidgetItem(line) for line in _described(row, channels)])


def _described(row: dict[str, Any], channels: Mapping[str, Volume]) -> list[list[str]]:
    def of(column: str) -> str:
        return number(row.get(column))

    lines = [
        [f"Lesion {row['lesion']}", f"{row['class']}, {of('volume_ml')} mL"],
        *(
            [f"   {column.removeprefix('volume_').removesuffix('_ml')}", f"{of(column)} mL"]
            for column in row
            if column.startswith("volume_") and column != "volume_ml"
        ),
        ["Longest diameter", f"{of('diameter_mm')} mm"],
        ["Axial diameters", f"{of('axial_diameter_mm')} × {of('perpendicular_diameter_mm')} mm"],
    ]
    for name in (name for name in channels if f"{name}_mean" in row):
        mean = f"{of(f'{name}_mean')} ± {of(f'{name}_sd')}"
        if (covered := row.get(f"{name}_coverage") or 0) < 0.995:
            mean += f" (covers {covered:.0%})"
        if f"{name}_tlg" in row:
            own = "" if name == pet_in(row) else f" of {name}"
            lines += [[title + own, of(f"{name}_{what}")] for what, title in _OF_PET.items()]
            lines.append([f"SUVmean{own}", mean])
        else:
            lines.append([f"{name}, mean ± SD", mean])
    return lines
