"""The contracts that methods and outlining engines meet, and how installed ones are found."""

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
from .discovery import (
    get_method,
    hookimpl,
    methods,
    outline_engines,
    register_method,
    register_outline_engine,
    studies,
)
from .estimators import from_sklearn
from .outline_engines import Crop, OutlineEngine
from .parameters import (
    Parameter,
    checked_settings,
    parameters_of,
    preparation_parameters,
    preparation_values,
)

__all__ = [
    "Crop",
    "Method",
    "OutlineEngine",
    "Parameter",
    "checked_settings",
    "features_of",
    "from_sklearn",
    "get_method",
    "hookimpl",
    "methods",
    "outline_engines",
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
    "register_outline_engine",
    "studies",
]
