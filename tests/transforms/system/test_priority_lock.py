from concurrent.futures import ThreadPoolExecutor

from tests.builds import wait_until
from transforms.system.priority_lock import PriorityLock


def test_lock_is_granted_in_priority_order():
    lock, priorities, order = PriorityLock(), [5, 2, 9, 2, 1], []

    def acquire_lock(priority):
        with lock.hold_lock(priority):
            order.append(priority)

    with ThreadPoolExecutor(len(priorities)) as executor, lock.hold_lock(7):
        executor.map(acquire_lock, priorities)
        wait_until(lambda: len(lock.waiting) == len(priorities))
    assert order == sorted(priorities)
