"""Ready-made models: each is a function of the data that returns a plain ``pm.Model``."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
