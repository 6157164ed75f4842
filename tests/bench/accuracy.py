"""How often findings name the planted cause, and how often they see something in noise."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from logs import judge
from planted import CAUSES, planted


def finding(records):
    with tempfile.TemporaryDirectory() as scratch:
        return next(f for f in judge(Path(scratch), *records).all_findings if "other" not in f.path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=50)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for cause in CAUSES:
        found = Counter(
            finding(planted(cause, s + n * 1000, n)).cause for s in seeds for n in (20, 40, 100)
        )
        print(f"{cause:<12}{found[cause] / found.total():7.1%}  {dict(found)}")
    noise = [
        finding(planted("noise", s + n * 1000, n))
        for s in seeds
        for n in (1, 2, 3, 4, 6, 8, 12, 20, 40, 100)
    ]
    false = Counter(f.cause for f in noise if f.cause != "unknown")
    conditions = sum(f.condition is not None for f in noise)
    print(
        f"noise: {false.total()} causes {dict(false)} and {conditions} conditions in {len(noise)}"
    )


if __name__ == "__main__":
    main()
