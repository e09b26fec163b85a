"""Run many small I/O requests concurrently in a thread pool."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from transforms.system.billing import bind_billing

THREAD_COUNT = 8  # The bucket clients pool ten connections.


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Yield `function(item)` for each of `items` in order, with bounded prefetching."""
    function = bind_billing(function)
    with ThreadPoolExecutor(THREAD_COUNT) as executor:
        yield from executor.map(function, items, buffersize=THREAD_COUNT)
