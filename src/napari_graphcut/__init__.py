"""Interactive graph cuts for CT and MRI. Importing this loads neither Qt nor napari."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
