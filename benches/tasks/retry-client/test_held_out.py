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


class HeldOut(unittest.TestCase):
    def test_lasting_failures(self):
        self.assertEqual(
            [run(Reply(501)), run(OSError("disk"))], [("status 501", []), ("disk", [])]
        )

    def test_last_failure_is_raised(self):
        self.assertEqual(run(Reply(599), TimeoutError("slow"), tries=2), ("slow", [1]))

    def test_no_tries(self):
        self.assertRaises(ValueError, run, OK, tries=0)

    def test_waits_stop_growing(self):
        self.assertEqual(run(*[BUSY] * 7, tries=7), ("status 503", [1, 2, 4, 8, 10, 10]))

    def test_retry_after_replaces_one_wait(self):
        replies = [Reply(429, retry_after=text) for text in ("0", "60", None)]
        self.assertEqual(run(*replies, OK), (200, [0, 60, 4]))

    def test_retry_after_too_long(self):
        self.assertEqual(run(BUSY, Reply(429, retry_after="61"), OK), ("status 429", [1]))

    def test_bad_retry_after(self):
        replies = [Reply(503, retry_after=text) for text in ("-5", "1.5", "\u0663")]
        self.assertEqual(run(*replies, OK), (200, [1, 2, 4]))

    def test_empty_pages_and_repeats(self):
        pages = {"a": Reply(200, (2, 2), ""), "": Reply(200, (), "c"), "c": Reply(200, (1, 2))}
        self.assertEqual(list(items(pages.get, Mock(), "a")), [2, 1])

    def test_pages_are_lazy(self):
        send = Mock(side_effect=[Reply(200, (1,), "b"), OK])
        self.assertEqual((next(items(send, Mock(), "a")), send.call_count), (1, 1))

    def test_each_page_has_its_tries(self):
        send = Mock(side_effect=[BUSY] * 3 + [Reply(200, (1,), "b")] + [BUSY] * 3 + [OK])
        self.assertEqual((list(items(send, Mock(), "a")), send.call_count), ([1], 8))

    def test_page_loop(self):
        found = items(Mock(side_effect=[Reply(200, (), "b"), Reply(200, (1,), "a")]), Mock(), "a")
        self.assertEqual(next(found, None), 1)
        self.assertRaisesRegex(RuntimeError, "^page loop$", next, found)
