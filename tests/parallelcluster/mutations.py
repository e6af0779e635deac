"""A valid document with a few of its values replaced by anything at all."""

import copy

from hypothesis import strategies as st

_SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(max_size=8),
    st.sampled_from(
        [0, -1, 10**11, 10**400, "", " ", "${X}", "<x y>", "g5.xlarge", "SPOT", "cr-1", "0001-01-01", "\ud800"]
    ),
)
_VALUES = _SCALARS | st.lists(_SCALARS, max_size=2) | st.dictionaries(st.text(max_size=4), _SCALARS, max_size=2)


def slots(value):
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from slots(value[key])


@st.composite
def mutated(draw, document):
    document = copy.deepcopy(document)
    for _ in range(draw(st.integers(1, 3))):
        places = list(slots(document))
        holder, key = places[draw(st.integers(0, len(places) - 1))]
        holder[key] = draw(_VALUES)
    return document
