"""Runs of named builds, as the registry knows them."""

from dataclasses import replace

from detlab.hashes.kind import HASHES

SCENARIOS = replace(
    HASHES,
    name="scenarios",
    result="detlab.hashes.builds:ScenarioComparison",
    help=None,
    detect=lambda peek: False,
)
