"""Cases, cohorts, evaluations and studies as HTML files that need nothing beside them."""

from .backdrops import Backdrop, backdrops
from .case_pages import case_picture, case_report, write_pictures
from .change_page import change_report
from .figures import save_plot
from .overview import Listed, overview
from .pages import evaluation_report, study_report
from .preview import Preview, preview_of
from .subject import Subject

__all__ = [
    "Backdrop",
    "Listed",
    "Preview",
    "Subject",
    "backdrops",
    "case_picture",
    "case_report",
    "change_report",
    "evaluation_report",
    "overview",
    "preview_of",
    "save_plot",
    "study_report",
    "write_pictures",
]
