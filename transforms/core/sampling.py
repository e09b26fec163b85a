"""Sample a stream in bounded memory."""

import heapq
from operator import itemgetter


class Reservoir[Item]:
    """A bounded sample that evicts its lowest-priority items while its size exceeds `capacity`.

    Random or hashed priorities make the remaining items a uniform sample.
    """

    def __init__(self, capacity: int) -> None:
        self._free_capacity = capacity
        self._added_count = 0
        self._heap: list[tuple[float, int, int, Item]] = []

    def add_item(self, item: Item, priority: float, size: int = 1) -> None:
        self._added_count += 1
        heapq.heappush(self._heap, (priority, self._added_count, size, item))
        self._free_capacity -= size
        while self._free_capacity < 0:
            self._free_capacity += heapq.heappop(self._heap)[2]

    def list_items_by_priority(self) -> list[Item]:
        """Return the sample, lowest priority first."""
        return [item for *_, item in sorted(self._heap)]

    def list_items_by_insertion(self) -> list[Item]:
        """Return the sample in the order of insertion."""
        return [item for *_, item in sorted(self._heap, key=itemgetter(1))]
