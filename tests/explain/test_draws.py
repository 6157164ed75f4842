"""Random generators. Their steps are written here from their published definitions."""

import random
from functools import partial

import pytest
from logs import blob, call, i32, judge, struct, tv

import detlab as dl
from detlab.explain import rng

M32, M64 = 2**32 - 1, 2**64 - 1


@pytest.fixture(autouse=True)
def _forget_registered_generators():
    known = list(rng.GENERATORS)
    yield
    rng.GENERATORS[:] = known


def first(tmp_path, calls):
    return judge(tmp_path, *calls).to_dict()["findings"][0]


def drawing(step, state, counts, spell, region="state", ours_step=None, size=40):
    """Calls in which each side draws as often as `counts(n)` says."""

    def after(start, times, step):
        return after(step(start), times - 1, step) if times else start

    calls = []
    for n in range(size):
        orig, ours = counts(n)
        states = state, after(state, orig, step), after(state, ours, ours_step or step)
        calls.append(call(n, side={region: list(map(spell, states))}))
        state = states[1]
    return calls


def u64(x):
    return tv("u64", x)


def rotl(x, k, bits):
    return (x << k) % 2**bits + (x >> (bits - k))


def xorshift128(s):
    t = (s[0] ^ (s[0] << 11)) & M32
    return [s[1], s[2], s[3], (s[3] ^ (s[3] >> 19)) ^ (t ^ (t >> 8))]


def xorshift128_plus(s):
    s1, s0 = s
    s1 ^= (s1 << 23) & M64
    s1 ^= s1 >> 17
    return [s0, s1 ^ s0 ^ (s0 >> 26)]


def xoshiro(bits, shift, turn):
    def step(state):
        s = list(state)
        t = (s[1] << shift) % 2**bits
        s[2] ^= s[0]
        s[3] ^= s[1]
        s[1] ^= s[2]
        s[0] ^= s[3]
        s[2] ^= t
        s[3] = rotl(s[3], turn, bits)
        return s

    return step


SEVERAL_WORDS = {
    "xorshift128": (32, 4, xorshift128),
    "xorshift128+": (64, 2, xorshift128_plus),
    "xoshiro128": (32, 4, xoshiro(32, 9, 11)),
    "xoshiro256": (64, 4, xoshiro(64, 17, 45)),
    "PCG": (64, 2, lambda s: [(s[0] * 6364136223846793005 + s[1]) & M64, s[1]]),
}
SPELLINGS = {
    "list": lambda bits, s: tv("list", [tv(f"u{bits}", x) for x in s]),
    "struct": lambda bits, s: struct(
        id=i32(3), **{name: tv(f"u{bits}", x) for name, x in zip("xyzw", s, strict=False)}
    ),
    "bytes": lambda bits, s: blob(b"".join(x.to_bytes(bits // 8, "little") for x in s)),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("name", SEVERAL_WORDS)
def test_a_state_of_several_words(tmp_path, name, spelling):
    bits, words, step = SEVERAL_WORDS[name]
    seed = [random.Random(n).getrandbits(bits) | 1 for n in range(words)]
    found = first(
        tmp_path, drawing(step, seed, lambda n: (3, 2), lambda s: SPELLINGS[spelling](bits, s))
    )
    assert found["cause"] == "rng_draws"
    assert f"2 random draws where the original makes 3. The generator is {name}" in found["detail"]


def test_one_word_as_bytes(tmp_path):
    def step(x):
        return (x * 214013 + 2531011) & M32

    calls = drawing(step, 5, lambda n: (1, 2), lambda x: blob(x.to_bytes(4, "little")))
    assert "MSVC rand" in first(tmp_path, calls)["detail"]


@pytest.mark.parametrize("counts", [(2, 1), (1, 2), (3, 2), (1, 0), (2, 3)])
@pytest.mark.parametrize(
    ("a", "c", "m"),
    [
        (69069, 5, 2**32),
        (2862933555777941757, 3037000493, 2**64),
        (40692, 0, 2147483399),
        (25173, 13849, 2**16),
    ],
)
def test_an_lcg_is_inferred_from_the_trace(tmp_path, a, c, m, counts):
    found = first(tmp_path, drawing(lambda x: (x * a + c) % m, 12345, lambda n: counts, u64))
    assert found["cause"] == "rng_draws" and f"(x * {a} + {c})" in found["detail"]
    assert f"Ours makes {counts[1] or 'no'} random draw" in found["detail"]


def test_a_generator_with_another_constant(tmp_path):
    steps = [lambda x, a=a: (x * a + 2531011) & M32 for a in (214013, 214031)]
    found = first(tmp_path, drawing(steps[0], 7, lambda n: (1, 1), u64, ours_step=steps[1]))
    assert (
        found["cause"] == "rng_constants" and "steps by (x * 214031 + 2531011)" in found["detail"]
    )


def secret(state):
    return random.Random(state).getrandbits(48)


def test_draws_are_counted_along_the_states_that_the_original_shows(tmp_path):
    calls, state = [], 2**40
    for _ in range(30):
        states = [state, secret(state), state := secret(secret(state))]
        for draw in states[:2], states[1:]:
            side = {"state": [*map(u64, draw), None]}
            calls.append(call(len(calls), hook="Draw", mode="trace", side=side))
        calls.append(call(len(calls), side={"state": [u64(states[i]) for i in (0, 2, 1)]}))
    found = first(tmp_path, calls)
    assert found["cause"] == "rng_draws"
    assert found["detail"].startswith("Ours makes 1 random step where the original makes 2.")
    # Without the draws' own calls, nothing shows the state in between.
    assert first(tmp_path, calls[2::3])["cause"] == "unknown"


@pytest.mark.parametrize(
    ("name", "period", "cause", "fragment"),
    [
        ("rng", 256, "rng_draws", "an index into a table"),
        ("prndindex", 256, "rng_draws", "an index into a table"),
        ("mti", 624, "rng_draws", "Mersenne Twister"),
        ("operand", 256, "offset", "minus 1"),
    ],
)
def test_an_index_is_a_twisters_only_with_evidence(tmp_path, name, period, cause, fragment):
    calls = drawing(lambda i: (i + 1) % period, 201, lambda n: (3, 2), i32, name)
    found = first(tmp_path, calls)
    assert found["cause"] == cause and fragment in found["detail"]


def test_a_registered_index_that_wraps(tmp_path):
    dl.register_generator("our table", lambda index: (index + 1) % 55)
    found = first(tmp_path, drawing(lambda i: (i + 1) % 55, 50, lambda n: (1, 2), i32))
    assert found["cause"] == "rng_draws" and "our table" in found["detail"]
    # Any index leads to any other, which is no evidence.
    dice = random.Random(1)
    noise = [call(n, side={"s": [i32(x) for x in dice.sample(range(55), 3)]}) for n in range(40)]
    assert first(tmp_path, noise)["cause"] == "unknown"


def test_a_registered_state_of_several_words(tmp_path):
    def step(s):
        return s[1], s[2], (s[0] * 5 + s[2]) & M32

    calls = drawing(step, (1, 2, 3), lambda n: (1, 2), lambda s: SPELLINGS["list"](32, s))
    dl.register_generator("lagged", step, words=3)
    assert "The generator is lagged." in first(tmp_path, calls)["detail"]
    with pytest.raises(dl.DetlabError, match="must give 2 words"):
        dl.register_generator("wrong", lambda s: (1, 2, 3), words=2)


def test_a_wrong_word_in_a_state_that_shifts_is_no_draw(tmp_path):
    def forgetful(s):
        return [s[1], s[1], *xorshift128(s)[2:]]

    seed = [random.Random(n).getrandbits(32) for n in range(4)]
    spell = partial(SPELLINGS["list"], 32)
    calls = drawing(xorshift128, seed, lambda n: (1 + n % 3 // 2,) * 2, spell, ours_step=forgetful)
    assert first(tmp_path, calls)["cause"] != "rng_draws"
