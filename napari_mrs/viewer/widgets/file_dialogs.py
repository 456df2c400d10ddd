"""Asking the user for a file or a folder."""

import re
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QMessageBox, QWidget

from napari_mrs.errors import InputError
from napari_mrs.io import free_folder, result_files, safe_name

TABLES = "Tables (*.csv *.tsv *.xlsx);;All files (*)"
_SUFFIX = re.compile(r"\*(\.[\w.]+)")  # in a dialog's filter, such as "Tables (*.csv)"


def file_to_open(parent: QWidget, title: str, kinds: str) -> Path | None:
    return _chosen(QFileDialog.getOpenFileName(parent, title, "", kinds)[0])


def file_to_save(parent: QWidget, title: str, name: str, kinds: str) -> Path | None:
    """Its name ends as one of the `kinds` does, and the user has agreed to replace any old file."""
    return file_and_kind_to_save(parent, title, name, kinds)[0]


def file_and_kind_to_save(
    parent: QWidget, title: str, name: str, kinds: str
) -> tuple[Path | None, str]:
    typed, kind = QFileDialog.getSaveFileName(parent, title, name, kinds)
    kind = kind or kinds.partition(";;")[0]
    if not typed or typed.lower().endswith(tuple(_SUFFIX.findall(kinds))):
        return _chosen(typed), kind
    path = Path(typed + _SUFFIX.findall(kind)[0])
    if path.exists():  # The dialog asked only about the name that was typed.
        raise InputError(f"{path.name} exists; to replace it, choose it by its full name")
    return path, kind


def folder_for_result(parent: QWidget, name: str) -> Path | None:
    """A folder of this name, where the user says. They have agreed to replace any old result."""
    if (place := folder_to_use(parent, f"Where to put the folder for {name}")) is None:
        return None
    folder = place / safe_name(name)
    if not result_files(folder):
        return folder
    # Files that are opened one by one give every patient's case the same name.
    free, buttons = free_folder(folder), QMessageBox.StandardButton
    question = (
        f"{folder} holds a result, which may be another patient's. Replace it? "
        f"If not, this one is saved as {free.name}."
    )
    offered = buttons.Yes | buttons.No | buttons.Cancel
    answer = QMessageBox.question(parent, "Replace?", question, offered, buttons.No)
    return {buttons.Yes: folder, buttons.No: free}.get(answer)


def folder_to_use(parent: QWidget, title: str) -> Path | None:
    return _chosen(QFileDialog.getExistingDirectory(parent, title))


def may_replace(parent: QWidget, folder: Path) -> bool:
    answer = QMessageBox.question(parent, "Replace?", f"{folder} holds a result. Replace it?")
    return answer == QMessageBox.StandardButton.Yes


def _chosen(path: str) -> Path | None:
    return Path(path) if path else None
