"""Counts each client's requests in a window: in Redis for all processes, or else in this one's memory."""

import logging
import threading
import time
from collections import Counter

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

log = logging.getLogger(__name__)
REDIS_SECONDS = 0.5
REST_SECONDS = 10  # for which a Redis that failed is left alone


class Rates:
    def __init__(self, window_seconds: int, redis_url: str) -> None:
        self._window = window_seconds
        self._lock = threading.Lock()
        self._window_end = self._resting_until = 0.0
        self._counts: Counter[str] = Counter()
        self._url = redis_url
        self._redis: Redis | None = None

    def count(self, client: str) -> tuple[int, int]:
        """The client's requests so far, this one included, and the seconds until its count starts again."""
        own = self._in_memory(client)
        if self._url and time.monotonic() >= self._resting_until:
            try:
                return self._in_redis(f"nodefit:rate:{client}")
            except (RedisError, OSError, ValueError) as error:
                self._resting_until = time.monotonic() + REST_SECONDS
                log.warning("Each process counts requests alone while Redis fails: %s", error)
        return own

    def _in_memory(self, client: str) -> tuple[int, int]:
        now = time.monotonic()
        with self._lock:
            if now >= self._window_end:
                self._window_end = now + self._window
                self._counts.clear()
            self._counts[client] += 1
            return self._counts[client], int(self._window_end - now) + 1

    def _in_redis(self, key: str) -> tuple[int, int]:
        self._redis = self._redis or Redis.from_url(
            self._url,
            retry=Retry(NoBackoff(), 0),
            socket_connect_timeout=REDIS_SECONDS,
            socket_timeout=REDIS_SECONDS,
            max_connections=1000,
        )
        together = self._redis.pipeline()
        together.set(key, 0, ex=self._window, nx=True)
        together.incr(key)
        together.ttl(key)
        _, count, seconds = together.execute()
        return count, seconds + 1
