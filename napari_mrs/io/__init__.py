"""Files in and out: one module a format.

The names in ``__init__.pyi`` are imported on first use, so that NIfTI needs no DICOM library.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
