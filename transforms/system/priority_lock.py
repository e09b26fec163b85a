"""A lock that is granted to the waiting thread with the lowest priority value."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class PriorityLock:
    def __init__(self) -> None:
        self.waiting: list[int] = []
        self._is_held = False
        self._condition = threading.Condition()

    @contextmanager
    def hold_lock(self, priority: int) -> Iterator[None]:
        with self._condition:
            self.waiting.append(priority)
            try:
                self._condition.wait_for(
                    lambda: not self._is_held and priority == min(self.waiting)
                )
            finally:
                self.waiting.remove(priority)
            self._is_held = True
        try:
            yield
        finally:
            with self._condition:
                self._is_held = False
                self._condition.notify_all()
