"""Declare a PyMC model once; get the maximum-likelihood estimate and the posterior.

Names are imported when first used, so that the command line answers before PyMC has loaded.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
