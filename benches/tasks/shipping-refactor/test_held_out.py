import unittest
from unittest.mock import patch

from rates import RATES, Rate
from shipping import cheapest, quote


class HeldOut(unittest.TestCase):
    def test_bike_entry(self):
        self.assertEqual(RATES.get("bike"), Rate(700, 0, 5000, 9001))

    def test_freight_entry(self):
        self.assertEqual(RATES.get("freight"), Rate(1540, 40))

    def test_kilo_edges(self):
        self.assertEqual([quote("Freight", g) for g in (1, 1000, 1001)], [1540, 1540, 1580])

    def test_free_edges(self):
        self.assertEqual([quote("bike", 5000, 9000), quote("bike", 5000, 9001)], [700, 0])

    def test_errors_keep_their_order(self):
        self.assertRaisesRegex(ValueError, "^no weight$", quote, "owl", 0)
        self.assertRaisesRegex(ValueError, "^too heavy$", quote, "post", 20001, 5000)
        self.assertRaisesRegex(KeyError, "^'Owl'$", quote, "Owl", 1)

    def test_cheapest_as_before(self):
        self.assertEqual(
            [cheapest(g) for g in (0, 3000, 3001, 20001)], [None, "post", "bike", "freight"]
        )

    @patch.dict(RATES, post=Rate(1, 1))
    def test_replaced_entry(self):
        self.assertEqual(quote("POST", 30000, 9999), 30)

    @patch.dict(RATES, van=Rate(9, 9, None, 0), owl=Rate(1, 1, 0))
    def test_zero_is_a_rule(self):
        self.assertEqual(quote("van", 1), 0)
        self.assertRaises(ValueError, quote, "owl", 1)

    @patch.dict(RATES, clear=True)
    def test_removed_entry(self):
        self.assertRaises(KeyError, quote, "post", 1)

    @patch.dict(RATES, van=Rate(5, 0, 10), air=Rate(5, 0, 20), clear=True)
    def test_tie_and_no_carrier(self):
        self.assertEqual([cheapest(g) for g in (10, 20, 21)], ["van", "air", None])
