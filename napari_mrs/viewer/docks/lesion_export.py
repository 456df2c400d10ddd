"""The last part of the Lesions dock: sending the lesions in view on to other programs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from napari.utils.notifications import show_info
from qtpy.QtWidgets import QInputDialog, QMessageBox, QWidget

from napari_mrs.annotation import as_outline
from napari_mrs.data import Result, Volume
from napari_mrs.errors import UnstatedError
from napari_mrs.io import safe_name
from napari_mrs.pipeline import (
    check_not_in_doubt,
    export_map,
    export_rtstruct,
    export_seg,
    is_of_other_images,
)
from napari_mrs.viewer import lesion_actions
from napari_mrs.viewer.messages import report
from napari_mrs.viewer.session import Item, Origin, call_code, refuse_other_patient
from napari_mrs.viewer.widgets import (
    Dock,
    ask,
    button,
    file_to_save,
    folder_for_result,
    folder_to_use,
    menu_button,
    row,
    stack,
)

from .report_button import report_button

_KINDS = {".csv": "Tables (*.csv)", ".nii.gz": "NIfTI (*.nii.gz *.nii)", ".dcm": "DICOM (*.dcm)"}


class Export(QWidget):
    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self._display, self._session, self.worker = dock.display, dock.session, dock.new_worker()
        self.table = button("Export table…", self._table, "All measurements of all lesions, as CSV")
        self.more = menu_button("Export as", self._forms)
        self.report = report_button(dock, self.worker, of_lesions=True)
        stack(self, row(self.report, self.table, self.more))

    def refresh(self) -> None:
        has_lesions = self._session.lesions_shown is not None
        self.report.setVisible(has_lesions)
        self.table.setVisible(has_lesions)
        self.more.setVisible(has_lesions or bool(self._maps()))

    def _forms(self) -> dict[str, Callable[[], object]]:
        if self._session.lesions_shown is None and (maps := self._maps()):
            return maps
        forms: dict[str, Callable[[], object]] = {
            "A folder with the outline, table and report…": self.folder,
            "NIfTI…": self._nifti,
        }
        for name in self._session.channels:
            forms[f"NIfTI on the grid of {name}…"] = partial(self._nifti, name)
        forms["DICOM SEG…"] = partial(self._lesions_as_dicom, export_seg, "seg")
        forms["DICOM RTSTRUCT…"] = partial(self._lesions_as_dicom, export_rtstruct, "rtstruct")
        forms["DICOM parametric map of the lesions…"] = self._lesions_as_map
        return forms | self._maps()

    def _maps(self) -> dict[str, Callable[[], object]]:
        forms: dict[str, Callable[[], object]] = {}
        if (result := self._session.result) and self._session.case.spectra:
            write = partial(
                self._dicom, export_map, result, "mrs.viewer.current_result(viewer)", "map"
            )
            forms["DICOM parametric map of the spectra's result…"] = write
        for layer, item in self._display.layers("channel", "map").items():
            if item.array.ndim == 3 and (item.is_derived or item.role == "map"):
                code = f"mrs.viewer.value_of(viewer.layers[{layer.name!r}])"
                write = partial(self._export_item, item, code)
                forms[f"DICOM parametric map of {layer.name}…"] = write
        return forms

    def _export_item(self, item: Item, code: str) -> None:
        self._dicom(export_map, item.volume, code, safe_name(item.name))

    def _lesions(self) -> Result | Volume:
        """Those in view, for a file that holds no verdict."""
        check_not_in_doubt(shown := lesion_actions.lesions_shown(self._session))
        return shown

    def _table(self) -> None:
        self._lesions()  # If there are none to export, it says so before a dialog opens.
        if path := self._ask("Export the table", "lesions", ".csv"):
            self._write(path)

    def _nifti(self, on: str | None = None) -> None:
        self._lesions()
        if path := self._ask("Export the outline", "outline", ".nii.gz"):
            self._write(path, on)

    def folder(self) -> None:
        lesion_actions.lesions_shown(self._session)
        if folder := folder_for_result(self, self._session.case_name):
            self._write(folder)

    def _lesions_as_dicom(self, export: Callable[..., None], name: str) -> None:
        self._dicom(export, as_outline(self._lesions()), "mrs.viewer.outline_of(viewer)", name)

    def _lesions_as_map(self) -> None:
        """The probability of automatic lesions. That of the user's own is 1."""
        shown = lesion_actions.lesions_shown(self._session)
        if isinstance(shown, Result):
            self._dicom(export_map, shown, "mrs.viewer.current_result(viewer)", "map")
        else:
            self._dicom(export_map, as_outline(shown), "mrs.viewer.outline_of(viewer)", "map")

    def _dicom(self, export: Callable[..., None], value: object, code: str, name: str) -> None:
        title = "Export as DICOM, with the patient's name and ID"
        if not (source := self._series()):
            return
        given: dict[str, Any] = {"select": {"series": source.series}} if source.series else {}
        if (result := self._session.result) and is_of_other_images(result, source.dicom):
            if not self._is_registered():
                return
            given["registered"] = True
        if not (path := self._ask(title, name, ".dcm")):
            return
        series, paths = source.path, (repr(str(source.path)), repr(str(path)))

        def run(stated: dict[str, Any]) -> None:
            def failed(error: BaseException) -> None:
                if not (isinstance(error, UnstatedError) and error.questions):
                    report(error)
                elif (answered := ask(error, stated)) is not None:
                    run(answered)

            work = partial(export, value, series, path, **stated)
            self.worker.run(work, lambda _: show_info(f"Saved as {path}"), failed)
            self._session.record(call_code(f"mrs.{export.__name__}", code, *paths, **stated))

        run(given)

    def _is_registered(self) -> bool:
        question = (
            "The result was made from images with another frame of reference than this series, "
            "which may be another patient's. Is it the same patient, and are the two aligned?"
        )
        yes, no = QMessageBox.StandardButton.Yes, QMessageBox.StandardButton.No
        return QMessageBox.question(self, "Export", question, yes | no, no) == yes

    def _series(self) -> Origin | None:
        """The DICOM series that an export joins: one that is open, or else the user's choice."""
        case, title = self._session.case, "The DICOM series that the export refers to"
        opened = {
            self._session.layer_name(item): item.origin
            for item in case.items("anatomy", "channel")
            if item.origin and not item.is_derived and any(item.origin.dicom)
        }
        if len(opened) > 1:
            names = [self._session.layer_name(x) for x in case.items() if x.value is case.anatomy]
            listed = sorted(opened, key=lambda name: name not in names)  # the anatomy first
            name, is_given = QInputDialog.getItem(self, "Export", f"{title}:", listed, 0, False)
            return opened[name] if is_given else None
        if opened:
            return next(iter(opened.values()))
        if folder := folder_to_use(self, title):
            refuse_other_patient(folder, case)
        return Origin.of(folder) if folder else None

    def _ask(self, title: str, name: str, suffix: str) -> Path | None:
        name = f"{safe_name(self._session.case_name)}_{name}{suffix}"
        return file_to_save(self, title, name, _KINDS[suffix])

    def _write(self, path: Path, on: str | None = None) -> None:
        work = lesion_actions.export_work(
            self._session, path, on, overwrite=True
        )  # The dialog asked.
        self.worker.run(work, lambda saved: show_info(f"Saved as {saved}"))
        keywords = {"on": on} if on else {}
        self._session.record(
            call_code("mrs.viewer.export_lesions", "viewer", repr(str(path)), **keywords)
        )
