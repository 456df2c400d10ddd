"""How far to trust a method: validation by patient, the papers' studies, the contract's checks."""

from .method_checks import check_method
from .statistics import bonferroni, friedman, kruskal_dunn, paired_test, rank_sum
from .studies import run_study, study_parameters, study_settings
from .validation import evaluate
from .variants import Variant

__all__ = [
    "Variant",
    "bonferroni",
    "check_method",
    "evaluate",
    "friedman",
    "kruskal_dunn",
    "paired_test",
    "rank_sum",
    "run_study",
    "study_parameters",
    "study_settings",
]
