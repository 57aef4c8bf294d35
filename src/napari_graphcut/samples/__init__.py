"""Images to learn with: a bundled head MRI, phantoms made by code, and real scans to download."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
