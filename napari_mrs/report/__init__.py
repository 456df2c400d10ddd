"""Results, evaluations and studies as HTML files that need nothing beside them."""

from .figures import save_plot
from .pages import case_report, evaluation_report, study_report
from .pictures import backdrop, case_picture, write_pictures

__all__ = [
    "backdrop",
    "case_picture",
    "case_report",
    "evaluation_report",
    "save_plot",
    "study_report",
    "write_pictures",
]
