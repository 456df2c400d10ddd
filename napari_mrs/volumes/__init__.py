"""Array functions for images.

The names in ``__init__.pyi`` are imported on first use, as numba and SimpleITK are slow to load.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
