"""Hypothesis strategies for typed values."""

from hypothesis import strategies as st
from logs import blob, tv

names = st.text("abc.[ <$\u00e9", min_size=1, max_size=3)
integers = st.one_of(
    st.integers(-(2 ** (bits - 1)) * signed, 2 ** (bits - signed) - 1).flatmap(
        lambda n, kind=f"{'ui'[signed]}{bits}": st.sampled_from([tv(kind, n), tv(kind, str(n))])
    )
    for bits in (8, 16, 32, 64)
    for signed in (0, 1)
)
special = st.sampled_from(["nan", "inf", "-inf"])
plain_json = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | names,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=4,
)
leaves = st.one_of(
    integers,
    st.builds(tv, st.just("f32"), st.floats(-1e6, 1e6, width=32) | special),
    st.builds(tv, st.just("f64"), st.floats(allow_nan=False, allow_infinity=False) | special),
    st.builds(tv, st.just("bool"), st.booleans()),
    st.builds(tv, st.just("enum"), st.integers(-(2**63), 2**64 - 1)),
    st.builds(tv, st.just("ptr"), st.integers(0, 2**64 - 1).map(hex)),
    st.builds(tv, st.just("str"), names),
    st.builds(tv, st.just("wstr"), st.text('a"\ud800\u4e2d', max_size=3)),
    st.builds(tv, st.just("json"), plain_json),
    st.builds(blob, st.binary(max_size=4), st.booleans()),
    st.just(tv("null", None)),
)


def values(containers=("list", "set")):
    return st.recursive(
        leaves,
        lambda inner: (
            st.builds(tv, st.sampled_from(containers), st.lists(inner, max_size=4))
            | st.builds(tv, st.just("struct"), st.dictionaries(names, inner, max_size=4))
        ),
        max_leaves=12,
    )
