"""Selection on an immune repertoire: P(sequence) = P0(sequence) exp(s . f(sequence)) / Z."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
