"""Whole cohorts: finding their cases, and mapping them into a folder in a run that can resume."""

from .applying import CASES_TABLE, apply_cohort, case_row
from .folders import cohort_in, find_cohort
from .output import Cache, Cached, check_not_inputs, input_files, writing_to

__all__ = [
    "CASES_TABLE",
    "Cache",
    "Cached",
    "apply_cohort",
    "case_row",
    "check_not_inputs",
    "cohort_in",
    "find_cohort",
    "input_files",
    "writing_to",
]
