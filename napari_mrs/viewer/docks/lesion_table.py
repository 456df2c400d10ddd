"""The table of the lesions in view. Qt asks only for the cells that it shows, so it has no cap."""

from typing import Any

from qtpy.QtCore import QAbstractTableModel, QItemSelection, QItemSelectionModel, Qt
from qtpy.QtWidgets import QHeaderView, QTableView

from napari_mrs.data import Table

_ROW_HEIGHT = 22
_ROLES = Qt.ItemDataRole
_SIZES = {"volume_ml": "mL", "diameter_mm": "mm"}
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
    first = {"lesion": "Lesion", **_SIZES}
    first |= {f"{pet}_{what}": heading for what, heading in _OF_PET.items() if pet}
    rest = sorted(
        rows[0].keys() - {*first, "class"},
        key=lambda name: (not name.endswith("_mean"), [*rows[0]].index(name)),
    )
    return first | {name: name.replace("_", " ") for name in rest}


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
        self.setMinimumHeight(4 * _ROW_HEIGHT)

    def fill(self, rows: Table) -> None:
        self.rows.is_stale = False
        self.rows.fill(rows)
        width, every = self.fontMetrics().horizontalAdvance, range(len(rows))
        ends = {*every[:8], *every[-2:]}  # The largest and the smallest have the longest numbers.
        for column, heading in enumerate(self.rows.headings.values()):
            cells = (self.rows.index(at, column).data() for at in ends)
            self.setColumnWidth(column, min(max(map(width, (heading, "0.00", *cells))) + 9, 130))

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
