from collections.abc import Callable

from cache import Cache


def memoize(
    call: Callable[..., object], cache: Cache, ttl: float | None = None
) -> Callable[..., object]:
    return call
