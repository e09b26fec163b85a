from hypothesis import given
from hypothesis import strategies as st

from transforms.core.sampling import Reservoir


@given(st.lists(st.integers(), unique=True), st.integers(1, 8), st.integers(1, 3))
def test_reservoir_retains_highest_priorities_within_capacity(priorities, item_count, size):
    reservoir = Reservoir(item_count * size)
    for priority in priorities:
        reservoir.add_item(priority, priority, size)
    expected = sorted(priorities)[-item_count:]
    assert reservoir.list_items_by_priority() == expected
    assert reservoir.list_items_by_insertion() == [item for item in priorities if item in expected]
