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


class HeldOut(Case):
    def test_exact_moment(self):
        self.put(a=5, b=None)
        self.assertEqual([self.kept(4), self.kept(5)], ["ab", "b"])

    def test_length_skips_expired(self):
        self.put(a=5, b=9)
        self.now = 6
        self.assertEqual(len(self.cache), 1)

    def test_put_replaces_ttl(self):
        self.put(a=1)
        self.put(a=None)
        self.assertEqual(self.kept(9), "a")

    def test_zero_ttl(self):
        self.put(a=9, b=9, c=0)
        self.put(b=-1)
        self.assertEqual(self.kept(0), "a")

    def test_get_is_a_use(self):
        self.put(a=9, b=9)
        self.cache.get("a")
        self.put(c=9)
        self.assertEqual(self.kept(0), "ac")

    def test_expired_go_first(self):
        self.put(a=9, b=1)
        self.now = 2
        self.put(c=9)
        self.assertEqual(self.kept(2), "ac")

    def test_none_and_keyword_order(self):
        call = memoize(Mock(side_effect=[None, 2]), self.cache)
        self.assertEqual([call(a=1, b=2), call(b=2, a=1)], [None, None])

    def test_types_and_unhashable(self):
        call = memoize(Mock(side_effect=range(9)), self.cache)
        self.assertEqual([call(1), call(1.0), call([]), call([]), call(1)], [0, 1, 2, 3, 0])

    def test_shared_cache(self):
        self.assertEqual([memoize(f, self.cache)(1, 2) for f in (min, max)], [1, 2])

    def test_errors_and_ttl(self):
        call = memoize(Mock(side_effect=[TypeError, 1, 2]), self.cache, 5)
        self.assertRaises(TypeError, call)
        self.assertEqual([call(), call()], [1, 1])
        self.now = 5
        self.assertEqual(call(), 2)
