import unittest

from jobs import Job
from planner import plan


def starts(workers, *jobs):
    result = plan(list(jobs), workers)
    return [result[job.name] for job in jobs]


class HeldOut(unittest.TestCase):
    def test_no_workers(self):
        self.assertRaises(ValueError, plan, [], 0)

    def test_repeated_name(self):
        self.assertRaises(ValueError, plan, [Job("a", 1), Job("a", 2)])

    def test_no_minutes(self):
        self.assertRaises(ValueError, plan, [Job("a", 0)])

    def test_stuck_jobs_are_named(self):
        jobs = [Job("z", 1, ("z",)), Job("ok", 1), Job("b", 1, ("z", "ok"))]
        self.assertRaisesRegex(ValueError, "^stuck: b, z$", plan, jobs)

    def test_priority_then_list_order(self):
        self.assertEqual(starts(1, Job("z", 1), Job("a", 1), Job("m", 1, priority=2)), [1, 2, 0])

    def test_waits_for_every_need(self):
        self.assertEqual(
            starts(3, Job("c", 1, ("a", "b", "a")), Job("a", 2), Job("b", 5)), [5, 0, 0]
        )

    def test_jobs_end_together(self):
        urgent = [Job(name, 1, ("b",), 5) for name in "xy"]
        self.assertEqual(starts(2, Job("a", 2), Job("b", 2), Job("c", 1), *urgent), [0, 0, 3, 2, 2])

    def test_long_chain(self):
        jobs = [Job(str(n), 2, (str(n + 1),)) for n in range(1200)] + [Job("1200", 2)]
        self.assertEqual(plan(jobs, 2)["0"], 2400)

    def test_locked_job_is_passed_over(self):
        jobs = [Job("a", 5, lock="x"), Job("b", 1, lock="x"), Job("c", 1, lock="y")]
        self.assertEqual(starts(2, *jobs), [0, 5, 0])

    def test_lock_goes_by_priority(self):
        jobs = [Job("a", 2, lock="x"), Job("b", 1, lock="x"), Job("c", 3, ("a",), 1, "x")]
        self.assertEqual(starts(3, *jobs), [0, 5, 2])

    def test_list_is_unchanged(self):
        jobs = [Job("a", 1), Job("b", 1, priority=1)]
        plan(jobs)
        self.assertEqual([job.name for job in jobs], ["a", "b"])

    def test_no_jobs(self):
        self.assertEqual(plan([], 3), {})
