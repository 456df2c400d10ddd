"""Whole cohorts: finding their cases, mapping them in a run that can resume, and measuring."""

from .applying import apply_cohort
from .cases_table import CASES_TABLE, LESIONS_TABLE, case_row, report_failure, without_paths
from .folders import case_in, cohort_in, find_cohort
from .measuring import AGREEMENT_TABLE, measure_cohort
from .output import Cache, Cached, check_not_inputs, input_files, writing_to

__all__ = [
    "AGREEMENT_TABLE",
    "CASES_TABLE",
    "LESIONS_TABLE",
    "Cache",
    "Cached",
    "apply_cohort",
    "case_in",
    "case_row",
    "check_not_inputs",
    "cohort_in",
    "find_cohort",
    "input_files",
    "measure_cohort",
    "report_failure",
    "without_paths",
    "writing_to",
]
