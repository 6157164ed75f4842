"""The causes. Importing a module registers its tests, and `registry.py` says how to add one."""

from importlib import import_module
from pkgutil import iter_modules

from detlab.explain.causes.registry import CAUSES, Claim

__all__ = ["CAUSES", "Claim"]

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
