"""Files that are whole or absent, digests, strict JSON, and where pretrained models lie."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
