import unittest
from unittest.mock import Mock

from cache import Cache
from memo import memoize


class Case(unittest.TestCase):
    def setUp(self):
        self.now = 0
        self.cache = Cache(2, lambda: self.now)

    def put(self, **ttls):
        for key, ttl in ttls.items():
            self.cache.put(key, key, ttl)

    def kept(self, now):
        self.now = now
        return "".join(self.cache.get(key, "") for key in "abc")


class Expiry(Case):
    def test_expires(self):
        self.put(a=5, b=9)
        self.assertEqual(self.kept(6), "b")


class Size(Case):
    def test_oldest_goes(self):
        self.put(a=None, b=None, c=None)
        self.assertEqual(self.kept(0), "bc")

    def test_no_room(self):
        self.assertRaises(ValueError, Cache, 0, lambda: 0)


class Memo(Case):
    def test_calls_once(self):
        call = memoize(Mock(side_effect=[1, 2]), self.cache)
        self.assertEqual([call("x"), call("x"), call("y")], [1, 1, 2])


class Basic(Case):
    def test_false_value(self):
        self.cache.put("a", 0)
        self.assertEqual([self.cache.get("a", 7), self.cache.get("b", 7)], [0, 7])
