from collections.abc import Callable
from typing import NamedTuple


class Reply(NamedTuple):
    status: int
    items: tuple[int, ...] = ()
    next_page: str | None = None
    retry_after: str | None = None


Send = Callable[[str], Reply]
Sleep = Callable[[int], None]
