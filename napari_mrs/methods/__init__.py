"""The contract that a method meets, and how installed methods are found."""

from .calls import (
    features_of,
    package_errors,
    package_of,
    plugin_errors,
    predict_rows,
    read_only,
    refined,
)
from .contract import Method
from .discovery import get_method, hookimpl, methods, register_method, studies
from .estimators import from_sklearn
from .parameters import (
    Parameter,
    checked_settings,
    parameters_of,
    preparation_parameters,
    preparation_values,
)

__all__ = [
    "Method",
    "Parameter",
    "checked_settings",
    "features_of",
    "from_sklearn",
    "get_method",
    "hookimpl",
    "methods",
    "package_errors",
    "package_of",
    "parameters_of",
    "plugin_errors",
    "predict_rows",
    "preparation_parameters",
    "preparation_values",
    "read_only",
    "refined",
    "register_method",
    "studies",
]
