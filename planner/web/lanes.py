"""A few threads for one kind of work, with a bounded queue before them and a deadline on each piece."""

import ctypes
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Generic, TypeVar

T = TypeVar("T")


class Full(Exception):
    """The work never began."""


class Overdue(Exception):
    """The work began, and has been told to stop."""


class Stopped(BaseException):
    """Raised inside overdue work. It passes every `except Exception`, and rolls transactions back."""


class Lane:
    def __init__(self, threads: int, places: int, prepare: Callable[[], None] | None = None) -> None:
        """`places` counts the work that runs and the work that waits. `prepare` runs once in each thread."""
        self._threads = ThreadPoolExecutor(threads, initializer=prepare)
        self._places = threading.BoundedSemaphore(places)

    def run(self, work: Callable[[], T], wait_seconds: float, run_seconds: float) -> T:
        """Returns in time even where the work is stuck outside Python, and so cannot be stopped yet."""
        if not self._places.acquire(blocking=False):
            raise Full
        job = _Job(work)
        try:
            future = self._threads.submit(job.run)
            with suppress(TimeoutError):
                future.exception(min(wait_seconds, run_seconds))
            if future.cancel():
                raise Full
            try:
                future.exception(job.began + run_seconds - time.monotonic())
            except TimeoutError:
                raise Overdue from None
            return future.result()
        finally:
            job.stop()
            self._places.release()


class _Job(Generic[T]):
    def __init__(self, work: Callable[[], T]) -> None:
        self.began = time.monotonic()
        self._work: Callable[[], T] | None = work
        self._thread: int | None = None
        self._lock = threading.Lock()

    def run(self) -> T:
        try:
            with self._lock:
                work, self.began, self._thread = self._work, time.monotonic(), threading.get_ident()
            if work is None:
                raise Stopped
            return work()
        finally:
            with self._lock:
                self._thread = None
                _raise_in(threading.get_ident(), None)  # a stop that came too late must not hit the next job

    def stop(self) -> None:
        with self._lock:
            self._work = None  # a job that waits in vain stays in the queue, but its request need not
            if self._thread is not None:
                _raise_in(self._thread, Stopped)


def _raise_in(thread: int, error: type[BaseException] | None) -> None:
    """At the thread's next line of Python. None takes back what has not been raised yet."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(error) if error else None)
