def parse(text: str) -> int:
    return int(float(text) * 100)


def show(cents: int) -> str:
    return f"{cents // 100}.{cents % 100:02}"
