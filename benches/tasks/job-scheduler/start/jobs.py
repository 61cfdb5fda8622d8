from typing import NamedTuple


class Job(NamedTuple):
    name: str
    minutes: int
    needs: tuple[str, ...] = ()
    priority: int = 0
    lock: str | None = None
