"""Base classes for DoFns that use storage."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, as_completed
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.utils.windowed_value import WindowedValue

from transforms.system.billing import get_billing, set_billing


class StorageFn(beam.DoFn):
    """Base of dataclass DoFns that pass the caller's requester-pays billing settings to workers."""

    def __post_init__(self) -> None:
        self._billing = get_billing()

    def start_bundle(self) -> None:
        # Not in setup: a worker may serve another job between two bundles.
        set_billing(self._billing)


class FutureFn(StorageFn):
    """A DoFn whose `process` starts a future for each element, to be emitted on completion."""

    def start_bundle(self) -> None:
        super().start_bundle()
        self._in_flight: dict[Future[Any], WindowedValue] = {}

    def add_future(self, future: Future[Any], timestamp: Any, window: Any) -> None:
        """Register `future`, whose result is emitted with this `timestamp` and `window`."""
        self._in_flight[future] = WindowedValue(None, timestamp, [window])

    def get_result(self, future: Future[Any]) -> Any:
        """Return the element to emit for the completed `future`."""
        return future.result()

    def emit_completed_results(self) -> Iterator[WindowedValue]:
        """Yield the results of the completed futures, without blocking."""
        return self._emit_results([future for future in self._in_flight if future.done()])

    def finish_bundle(self) -> Iterator[WindowedValue]:
        yield from self._emit_results(as_completed([*self._in_flight]))

    def _emit_results(self, futures: Iterable[Future[Any]]) -> Iterator[WindowedValue]:
        for future in futures:
            yield self._in_flight.pop(future).with_value(self.get_result(future))


@dataclass(eq=False)
class StorageFlatMapFn(StorageFn):
    """The equivalent of `beam.FlatMap(function)` for a `function` that uses storage."""

    function: Callable[[Any], Iterable[Any]]

    def process(self, element: Any) -> Iterable[Any]:
        yield from self.function(element)
