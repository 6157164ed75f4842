"""Find out why two runs that should be identical are not."""

import lazy_loader

# The public names are listed in __init__.pyi. They load on first use, so that the command and
# its worker processes do not pay for pandas or matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
