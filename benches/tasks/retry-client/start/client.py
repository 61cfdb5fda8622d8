from collections.abc import Iterator

from transport import Reply, Send, Sleep


def fetch(send: Send, sleep: Sleep, page: str, tries: int = 4) -> Reply:
    reply = send(page)
    if reply.status != 200:
        raise RuntimeError(f"status {reply.status}")
    return reply


def items(send: Send, sleep: Sleep, page: str) -> Iterator[int]:
    yield from fetch(send, sleep, page).items
