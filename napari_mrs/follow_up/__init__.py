"""Two visits of one patient: aligning them, matching their lesions, and the change in each."""

from .cohorts import compare_cohorts
from .comparing import compare

__all__ = ["compare", "compare_cohorts"]
