"""A tiny simulation that prints a hash of its state at each tick.

With --fast it adds its forces in another order, as an optimising compiler may.
"""

import hashlib
import struct
import sys

positions = [1.0, 2.0, 9.0]
for tick in range(6):
    forces = [position / (10 if tick >= 3 else 2) for position in positions]
    a, b, c = reversed(forces) if "--fast" in sys.argv else forces
    positions = [(a + b + c) * position % 7 for position in positions]
    print(tick, hashlib.sha256(struct.pack("<i3d", tick, *positions)).hexdigest()[:16])
