import unittest
from unittest.mock import Mock

from client import fetch, items
from transport import Reply

OK, BUSY = Reply(200), Reply(503)


def run(*replies, tries=4):
    waits = []
    try:
        return fetch(Mock(side_effect=replies), waits.append, "a", tries).status, waits
    except (RuntimeError, OSError) as error:
        return str(error), waits


class Retries(unittest.TestCase):
    def test_status(self):
        self.assertEqual(run(BUSY, OK)[0], 200)

    def test_connection(self):
        self.assertEqual(run(ConnectionError(), OK)[0], 200)


class Waits(unittest.TestCase):
    def test_doubles(self):
        self.assertEqual(run(BUSY, BUSY, BUSY, OK)[1], [1, 2, 4])

    def test_retry_after(self):
        self.assertEqual(run(Reply(429, retry_after="7"), OK)[1], [7])


class Pages(unittest.TestCase):
    def test_two_pages(self):
        pages = {"a": Reply(200, (1,), "b"), "b": Reply(200, (2,))}
        self.assertEqual(list(items(pages.get, Mock(), "a")), [1, 2])


class Direct(unittest.TestCase):
    def test_answers(self):
        self.assertEqual([run(OK), run(Reply(404))], [(200, []), ("status 404", [])])
