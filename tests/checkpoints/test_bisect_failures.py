import array

import pytest

import detlab as dl
from detlab.checkpoints.example import Adder

ACTIONS = [1] * 100


class Port(Adder):
    """Goes wrong in step 40."""

    def step(self, action):
        self.total += action + (self.total == 40)


def failing(base, method, when):
    def fail(self, *args):
        if when(self):
            raise KeyError("boom")
        return getattr(base, method)(self, *args)

    return type("Failing", (base,), {method: fail})


@pytest.mark.parametrize("method", ["step", "hash"])
def test_a_port_that_crashes_after_diverging_keeps_its_step(tmp_path, method):
    found = dl.bisect(Adder, failing(Port, method, lambda port: port.total > 60), ACTIONS)
    assert (found.step, found.unstable, found.snapshots.diffs.path[0]) == (40, [], "total")
    assert "B raised KeyError in" in repr(dl.load(found.to_parquet(tmp_path / "out")))


@pytest.mark.parametrize("full_scan", [False, True])
def test_a_crash_on_one_side_is_where_the_runs_part(full_scan):
    crashing = failing(Adder, "step", lambda adder: adder.total == 70)
    found = dl.bisect(Adder, crashing, ACTIONS, full_scan=full_scan)
    assert (found.result, found.step) == ("DIVERGED", 70)
    with pytest.raises(KeyError):
        dl.bisect(crashing, crashing, ACTIONS, full_scan=full_scan)


@pytest.mark.parametrize("method", ["export", "events"])
def test_a_failed_export_or_event_log_costs_only_itself(method):
    a, b = (type("Logged", (base,), {"events": lambda _: []}) for base in (Adder, Port))
    found = dl.bisect(a, failing(b, method, lambda _: True), ACTIONS)
    lost = [found.snapshots is None, found.events is None]
    assert found.step == 40 and lost == [method == "export", method == "events"]
    assert "'boom' (KeyError)" in repr(found)


def test_a_hash_that_is_blind_to_the_difference_is_pointed_out():
    a, b = (type("Blind", (base,), {"hash": lambda _: 0}) for base in (Adder, Port))
    found = dl.bisect(a, b, ACTIONS, full_scan=True)
    assert found.result == "INCOMPLETE"
    assert "the snapshots differ" in found.summary().headline and len(found.snapshots.diffs) == 1


def test_two_factories_must_not_give_one_object():
    class Shared:
        step = hash = export = snapshot = restore = staticmethod(lambda *_: 0)

    shared = Shared()
    with pytest.raises(dl.UsageError, match="one object"):
        dl.bisect(lambda: shared, lambda: shared, ACTIONS, full_scan=True)


@pytest.mark.parametrize("view", [memoryview, lambda buffer: buffer])
def test_a_hash_in_a_buffer_that_both_sides_reuse_is_copied(view):
    buffer = array.array("q", [0])

    class Native(Adder):
        def hash(self):
            buffer[0] = self.total
            return view(buffer)

    assert dl.bisect(Native, Native, [1, 2, 3], [1, 5, 0], full_scan=True).step == 1


def test_final_states_that_could_not_be_compared_are_named():
    mute = failing(Adder, "export", lambda _: True)
    assert "the snapshots: 'boom'" in repr(dl.bisect(mute, mute, [1], full_scan=True))
