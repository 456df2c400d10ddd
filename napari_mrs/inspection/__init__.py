"""Looking at single voxels: their spectra, their curves, and why they got their class."""

from .explanations import class_words, curve_plot, scatter_plot, why_plot
from .spectra import QUALITY, Inspection, Part, PreparationCache, Stage, inspect, voxel_name

__all__ = [
    "QUALITY",
    "Inspection",
    "Part",
    "PreparationCache",
    "Stage",
    "class_words",
    "curve_plot",
    "inspect",
    "scatter_plot",
    "voxel_name",
    "why_plot",
]
