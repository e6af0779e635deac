"""Reading single records, of kinds that the snapshot lacks."""

from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planner.catalogue.aws import capacity, prices
from planner.catalogue.aws.instance_types import read_instance_type
from planner.catalogue.aws.records import Malformed
from planner.sizing.hardware import Hardware
from tests.fake_aws import block_status, instance_type, product, reservation, spot_price


@pytest.mark.parametrize(
    ("maker", "resource"),
    [("AMD", "amd.com/gpu"), ("Habana", "habana.ai/gaudi"), ("Annapurna", "aws.amazon.com/neuron"), ("Other", None)],
)
def test_devices_listed_as_gpus_go_by_their_maker(maker, resource):
    record = instance_type("x.large", GpuInfo={"Gpus": [{"Manufacturer": maker, "Name": "X", "Count": 2}]})
    assert read_instance_type(record).accelerator.resource == resource


def test_any_field_but_the_name_can_be_missing():
    assert read_instance_type({"InstanceType": "x.large"}) == Hardware("x.large")
    with pytest.raises(Malformed, match="InstanceType is missing"):
        read_instance_type({"VCpuInfo": {"DefaultVCpus": 2}})


def test_the_default_card_need_not_be_the_first():
    cards = [{"NetworkCardIndex": index, "MaximumNetworkInterfaces": 3 + index} for index in (0, 1)]
    network = {"DefaultNetworkCardIndex": 1, "NetworkCards": cards, "MaximumNetworkInterfaces": 7}
    assert read_instance_type(instance_type("x.large", NetworkInfo=network)).default_card_interfaces == 4


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        pytest.param(product("x.large", "1.0060000000"), ("x.large", Decimal("1.006")), id="a price is exact"),
        pytest.param(product("x.large", "0.0000000000"), None, id="0 is no price"),
        pytest.param(
            product("x.large", "2", marketoption="CapacityBlock"), None, id="a capacity block is not on demand"
        ),
        pytest.param(product("x.large", "2", tenancy="Dedicated"), None, id="dedicated is not shared"),
        pytest.param(product("x.large", "2").replace("USD", "CNY"), None, id="yuan are not dollars"),
    ],
)
def test_price_list_items(item, expected):
    assert prices.read_product(item) == expected


@pytest.mark.parametrize("usd", ["NaN", "-1", "1e999", "free", None])
def test_a_price_that_is_no_amount_is_malformed(usd):
    with pytest.raises(Malformed, match=r"the price of x\.large"):
        prices.read_product(product("x.large", usd))


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=80),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


def with_junk(data, value):
    if isinstance(value, dict) and data.draw(st.integers(0, 4)):
        key = data.draw(st.sampled_from(sorted(value)))
        return {**value, key: with_junk(data, value[key])}
    if isinstance(value, list) and data.draw(st.booleans()):
        return [with_junk(data, value[0])]
    return data.draw(JUNK)


@pytest.mark.parametrize(
    ("read", "record"),
    [
        (read_instance_type, instance_type("x.large", gpus=2)),
        (prices.read_spot_price, spot_price("x.large", "az1", "1")),
        (capacity.kept_reservation, reservation(1, Tags=[{"Key": "a", "Value": "b"}])),
        (capacity.kept_status, block_status(1)),
    ],
    ids=["instance type", "spot price", "reservation", "block status"],
)
@given(data=st.data())
def test_junk_anywhere_in_a_record_is_at_worst_malformed(read, record, data):
    key = data.draw(st.sampled_from(sorted(record)))
    with suppress(Malformed):
        read({**record, key: with_junk(data, record[key])})
