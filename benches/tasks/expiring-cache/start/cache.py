from collections.abc import Callable, Hashable


class Cache:
    def __init__(self, size: int, clock: Callable[[], float]) -> None:
        self.size = size
        self.clock = clock
        self.values: dict[Hashable, object] = {}

    def put(self, key: Hashable, value: object, ttl: float | None = None) -> None:
        self.values[key] = value

    def get(self, key: Hashable, default: object = None) -> object:
        return self.values.get(key, default)

    def __len__(self) -> int:
        return len(self.values)
