"""The one decode loop, the points at which a generator steers it, and whole sentences from a server."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
