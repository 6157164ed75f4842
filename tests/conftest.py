import os
import signal

import pytest
from hypothesis import HealthCheck, settings

import detlab as dl
from detlab.cli.main import run

settings.register_profile(
    "seeded",
    derandomize=not os.environ.get("DETLAB_FUZZ_EXAMPLES"),
    max_examples=int(os.environ.get("DETLAB_FUZZ_EXAMPLES", "100")),
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell's background job ignores these, and so would the commands that the tests interrupt.
for name in {"SIGINT", "SIGHUP"} & set(dir(signal)):
    signal.signal(getattr(signal, name), signal.default_int_handler)


@pytest.fixture
def cli(capfd):
    """Runs the command in this process; gives its exit code, stdout and stderr."""

    def invoke(*arguments):
        code = run(list(map(str, arguments)))
        out, err = capfd.readouterr()
        assert "Traceback" not in err, err
        return code, out, err

    return invoke


@pytest.fixture(scope="session")
def demo():
    return dl.compare_trace(dl.demo_data(), layout=dl.demo_data() / "game.h")


@pytest.fixture(scope="session")
def demo_hashes():
    return dl.compare_hashes(dl.demo_data() / "original.txt", dl.demo_data() / "port.txt")
