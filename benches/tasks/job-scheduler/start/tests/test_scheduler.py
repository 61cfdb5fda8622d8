import unittest

from jobs import Job
from planner import plan


def starts(workers, *jobs):
    result = plan(list(jobs), workers)
    return [result[job.name] for job in jobs]


class Refusals(unittest.TestCase):
    def test_unknown_need(self):
        self.assertRaises(ValueError, plan, [Job("a", 1, ("b",))])

    def test_cycle(self):
        self.assertRaises(ValueError, plan, [Job("a", 1, ("b",)), Job("b", 1, ("a",))])


class Order(unittest.TestCase):
    def test_needs(self):
        self.assertEqual(starts(1, Job("a", 1, ("b",)), Job("b", 2)), [2, 0])

    def test_workers(self):
        self.assertEqual(starts(2, Job("a", 3), Job("b", 2), Job("c", 1)), [0, 0, 2])


class Locks(unittest.TestCase):
    def test_shared(self):
        self.assertEqual(
            starts(2, Job("a", 1), Job("b", 2, lock="x"), Job("c", 1, lock="x")), [0, 0, 2]
        )


class Simple(unittest.TestCase):
    def test_list_order(self):
        self.assertEqual(starts(1, Job("b", 2), Job("a", 1)), [0, 2])
