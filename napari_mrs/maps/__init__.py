"""Images derived from scans: peak maps, ADC, Tofts and SUV, and registration."""

from .diffusion import adc_map
from .metabolites import metabolite_maps
from .perfusion import tofts_maps, tofts_plot
from .registration import carry_outline, motion_of, on_grid, register, unregistered
from .spectral import peak_map, preprocess, quality_maps
from .suv import suv_map

__all__ = [
    "adc_map",
    "carry_outline",
    "metabolite_maps",
    "motion_of",
    "on_grid",
    "peak_map",
    "preprocess",
    "quality_maps",
    "register",
    "suv_map",
    "tofts_maps",
    "tofts_plot",
    "unregistered",
]
