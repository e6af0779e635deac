from contextlib import suppress
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planner.formats import prices_csv
from planner.formats.prices_csv import read_prices
from planner.sizing.errors import BadInput, TooLarge

HEADER = "instance_type,price,region,market,as_of\n"


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("instance_type,price\nml.g5.xlarge,1.41\n", id="plain"),
        pytest.param("\ufeffinstance_type,price\r\n\r\n ML.G5.XLARGE , 1.410 \r\n,\r\n", id="as Windows saves it"),
        pytest.param("sep=;\nInstance Type;Price (USD)\nml.g5.xlarge;1,41\n", id="semicolons and a decimal comma"),
        pytest.param("instance_type;price\nml.g5.xlarge;1,410\n", id="with semicolons a comma is never thousands"),
        pytest.param("Our rates\n\nprice\tinstance type\n$1.41/hr\tml.g5.xlarge", id="a title, tabs and a dollar sign"),
        pytest.param(
            'instance_type,price,note\n# old\n"ml.g5.xlarge","1.41","a, b"', id="quotes, a comment and a note"
        ),
    ],
)
def test_an_ordinary_file_reads_like_a_clean_one(text):
    (row,) = read_prices(text).rows
    assert (row.instance_type, row.hourly, row.market, row.region) == ("ml.g5.xlarge", Decimal("1.41"), "on_demand", "")


@pytest.mark.parametrize("written", ["2026-03-31", "2026-03-31 00:00:00", "31.03.2026", "3/31/2026", "31 March 2026"])
def test_a_date_with_one_meaning_is_read(written):
    (row,) = read_prices(f"{HEADER}g5.xlarge,1,US-West-2,Spot,{written}").rows
    assert (row.region, row.market, row.as_of) == ("us-west-2", "spot", date(2026, 3, 31))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        pytest.param("g5.xlarge,1", "must name the columns", id="no header"),
        pytest.param(HEADER, "no prices", id="no rows"),
        pytest.param("type,price,rate\na,1,2", "two columns give the price", id="two prices"),
        pytest.param(f"{HEADER}g5.xlarge,0", "Line 2: the price must be", id="0 is no price"),
        pytest.param(f"{HEADER}\ng5.xlarge,", "Line 3: .* not empty", id="a blank is not 0"),
        pytest.param(f"{HEADER}g5.xlarge,€1.20", "US dollars", id="euros"),
        pytest.param(f"{HEADER}g5.xlarge,1 2", "US dollars", id="two numbers are not one"),
        pytest.param("type,price,currency\ng5.xlarge,1,EUR", "not 'EUR'", id="a currency column"),
        pytest.param(f'{HEADER}g5.xlarge,"1,006"', "can mean 1.006 or 1006", id="an ambiguous comma"),
        pytest.param("type,price\ng5.xlarge,1,41", "more cells than the header", id="a bare decimal comma"),
        pytest.param("type,price,note\ng5.xlarge,1,41", "can mean 1 or 1.41", id="one that spills into a note"),
        pytest.param(f"{HEADER}g5.xlarge,1,,reserved", "on_demand or spot", id="another market"),
        pytest.param(f"{HEADER}g5.xlarge,1,,,01/02/2026", "day first or month first", id="an ambiguous date"),
        pytest.param('type,price,note\na,1,"open\nb,2,x', "quote that is not closed", id="a quote that eats rows"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_line(text, words):
    with pytest.raises(BadInput, match=words):
        read_prices(text)


def test_every_bad_row_is_reported_at_once():
    with pytest.raises(BadInput) as refusal:
        read_prices(f"{HEADER}a,x\nb,1\n,2")
    assert [problem.message[:6] for problem in refusal.value.problems] == ["Line 2", "Line 4"]


def test_the_number_of_rows_is_bounded(monkeypatch):
    monkeypatch.setattr(prices_csv, "MAX_ROWS", 2)
    with pytest.raises(TooLarge):
        read_prices(HEADER + "a,1\n" * 3)


CELLS = st.text(max_size=8) | st.sampled_from(['"', "1e99", "1e-99", "9" * 40, "1.5", "spot", "0000-00-00", "NaN"])


@given(st.lists(st.lists(CELLS, max_size=6).map(",".join), max_size=4))
def test_only_bad_input_escapes(lines):
    with suppress(BadInput):
        assert all(row.hourly > 0 for row in read_prices(HEADER + "\n".join(lines)).rows)


def test_a_separator_after_the_last_cell_is_passed_over():
    (row,) = read_prices("instance_type,price\ng5.xlarge,2,\n").rows
    assert row.hourly == 2
