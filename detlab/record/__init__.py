"""Produces the evidence: traces of Python and ctypes code, IMPL files, hashes and runs."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
