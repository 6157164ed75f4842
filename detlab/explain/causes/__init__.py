"""The causes. Importing a module registers its tests, and `registry.py` says how to add one."""

from detlab.explain.causes import arithmetic, bits, draws, misplaced, precision, rounding
from detlab.explain.causes.registry import CAUSES, Claim

__all__ = ["CAUSES", "Claim", "arithmetic", "bits", "draws", "misplaced", "precision", "rounding"]
