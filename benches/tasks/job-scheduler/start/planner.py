from jobs import Job


def plan(jobs: list[Job], workers: int = 1) -> dict[str, int]:
    starts = {}
    now = 0
    for job in jobs:
        starts[job.name] = now
        now += job.minutes
    return starts
