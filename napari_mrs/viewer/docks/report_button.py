"""The Report button, which the Classify and Lesions docks share."""

from functools import partial
from pathlib import Path

from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QPushButton

from napari_mrs.io import safe_name
from napari_mrs.viewer import lesion_actions
from napari_mrs.viewer.session import Worker, call_code
from napari_mrs.viewer.widgets import Dock, button, file_to_save


def report_button(dock: Dock, worker: Worker, of_lesions: bool = False) -> QPushButton:
    """It writes the report of what is on screen, and opens it in the browser."""

    def write() -> None:
        session = dock.session
        work = lesion_actions.report_work(
            session, of_lesions
        )  # With nothing to report, it says so.
        name = f"{safe_name(session.case_name)}_report.html"
        if not (path := file_to_save(dock, "Save the report", name, "Web pages (*.html)")):
            return
        worker.run(partial(work, path, overwrite=True), open_in_browser)  # The dialog has asked.
        keywords = {"of_lesions": True} if of_lesions else {}
        session.record(call_code("mrs.viewer.save_report", "viewer", repr(str(path)), **keywords))

    return button("Report…", write, "Save the report as a web page, and open it")


def open_in_browser(path: Path) -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(str(path)))
