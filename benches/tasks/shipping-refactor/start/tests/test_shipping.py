import unittest
from unittest.mock import patch

from rates import RATES, Rate
from shipping import cheapest, quote


class Table(unittest.TestCase):
    def test_names(self):
        self.assertEqual(list(RATES), ["post", "bike", "freight"])

    def test_post(self):
        self.assertEqual(RATES.get("post"), Rate(400, 150, 20000, 5000))


class Quote(unittest.TestCase):
    @patch.dict(RATES, van=Rate(100, 10))
    def test_new_carrier(self):
        self.assertEqual(quote("van", 2500), 120)


class Cheapest(unittest.TestCase):
    @patch.dict(RATES, van=Rate(100, 10))
    def test_new_carrier(self):
        self.assertEqual(cheapest(2500), "van")


class Same(unittest.TestCase):
    def test_prices(self):
        self.assertEqual([quote("post", 1500), quote("bike", 1500)], [550, 700])
