"""Schemas: labels, how people order them, and the folder that holds their weights."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
