"""Cases, cohorts, evaluations and studies as HTML files that need nothing beside them."""

from .backdrops import Backdrop, backdrops
from .case_pages import bare_report, case_picture, case_report, write_pictures
from .change_page import change_report
from .change_views import OUTLINE_COLOURS, Shading, View, criteria, place_of, views_of
from .figures import save_plot
from .fits import curves_to_draw
from .overview import Listed, overview
from .pages import evaluation_report, study_report
from .preview import Preview, preview_of
from .subject import Subject

__all__ = [
    "OUTLINE_COLOURS",
    "Backdrop",
    "Listed",
    "Preview",
    "Shading",
    "Subject",
    "View",
    "backdrops",
    "bare_report",
    "case_picture",
    "case_report",
    "change_report",
    "criteria",
    "curves_to_draw",
    "evaluation_report",
    "overview",
    "place_of",
    "preview_of",
    "save_plot",
    "study_report",
    "views_of",
    "write_pictures",
]
