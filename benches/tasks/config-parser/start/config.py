from reader import read
from references import expand


def load(*layers: str) -> dict[str, str]:
    return expand(read("\n".join(layers)))
