"""Coverage-guided fuzzing of one reader.

python tests/fuzz/run.py TARGET -max_total_time=60
"""

import sys
import tempfile
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parent.parent))

if __name__ == "__main__":
    with atheris.instrument_imports(include=["detlab"]), tempfile.TemporaryDirectory() as scratch:
        from targets import TARGETS, verdict_or_error

        name, folder = sys.argv.pop(1), Path(scratch)
        (corpus := folder / "corpus").mkdir()
        for number, sample in enumerate(TARGETS[name][1]):
            (corpus / str(number)).write_bytes(sample)
            verdict_or_error(name, sample, folder)  # loads the lazy modules while instrumenting
        atheris.Setup([*sys.argv, str(corpus)], lambda data: verdict_or_error(name, data, folder))
        atheris.Fuzz()
