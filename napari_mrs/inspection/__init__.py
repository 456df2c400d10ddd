"""Looking at single voxels: their spectra, their curves, and why they got their class."""

from .explanations import class_words, curve_plot, scatter_plot, why_plot
from .metabolites import VoxelFit, fit_in_words, metabolite_table
from .spectra import QUALITY, Inspection, Part, PreparationCache, Stage, inspect, voxel_name

__all__ = [
    "QUALITY",
    "Inspection",
    "Part",
    "PreparationCache",
    "Stage",
    "VoxelFit",
    "class_words",
    "curve_plot",
    "fit_in_words",
    "inspect",
    "metabolite_table",
    "scatter_plot",
    "voxel_name",
    "why_plot",
]
