"""The names that programs and plugins use. Each loads on first use, so that commands start fast.

Helpers for trainers and models are in the subpackages, such as `sctg.core.models`. `__init__.pyi` lists the names.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
