"""Simulated cases with known truth, for the demo, napari's sample menu and tests."""

from .ex_vivo import biopsies
from .glioma import brain, single_voxels
from .head_grid import whole_head
from .pet import pet_sphere, whole_body
from .prostate_cancer import prostate, prostate_cohort
from .second_visit import revisit

__all__ = [
    "biopsies",
    "brain",
    "pet_sphere",
    "prostate",
    "prostate_cohort",
    "revisit",
    "single_voxels",
    "whole_body",
    "whole_head",
]
