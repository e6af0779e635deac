import contextlib

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from planner.formats.yaml_text import line_of, load_documents
from planner.sizing.errors import BadInput, TooLarge


def test_data_equals_pyyamls_own_reading():
    text = "base: &base {a: 1, b: [yes, 2.5, ~, '3']}\nmerged:\n  <<: *base\n  a: 010\n---\n- x\n"
    assert load_documents(text) == list(yaml.safe_load_all(text))


def test_each_key_knows_its_line():
    (document,) = load_documents("# comment\nouter:\n\n  inner: 1\n")
    assert (line_of(document, "outer"), line_of(document["outer"], "inner")) == (2, 4)


LEVELS = "".join(f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 10)}]\n" for n in range(1, 9))
REFUSED = {
    "a tab": ("a:\n\tb: 1", "Line 2.*tab"),
    "deep nesting": ("[" * 200 + "]" * 200, "nesting is limited"),
    "aliases that multiply": (f"l0: &l0 x\n{LEVELS}", "aliases expand"),
    "an alias to itself": ("a: &a [*a]", "no finished anchor"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_bad_yaml_names_its_cause(text, message):
    with pytest.raises(BadInput, match=message):
        load_documents(text)


@pytest.mark.parametrize("text", ["a: [" + "{a: b}," * 100 + "]", ("- " * 50 + "a\n") * 10], ids=["flow", "nested"])
def test_too_many_entries_are_too_large(text):
    with pytest.raises(TooLarge, match="100 lines and entries"):
        load_documents(text, most=100)


@given(st.lists(st.sampled_from([*"\n :-[]{},#?|'\"", "a", "1", "&x ", "*x", "<<", "!!int ", "---", "0x", "\t"])))
def test_any_text_gives_documents_or_bad_input(pieces):
    with contextlib.suppress(BadInput):
        assert None not in load_documents("".join(pieces))
