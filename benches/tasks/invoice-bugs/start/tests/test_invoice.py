import unittest

import invoice
import money
import shares


class Money(unittest.TestCase):
    def test_parse(self):
        self.assertEqual(money.parse("19.99"), 1999)

    def test_show_negative(self):
        self.assertEqual(money.show(-150), "-1.50")


class Tax(unittest.TestCase):
    def test_half_rounds_up(self):
        self.assertEqual(invoice.tax([(25, 1, 10)]), 3)

    def test_same_rate(self):
        self.assertEqual(invoice.tax([(14, 1, 10), (14, 1, 10)]), 3)


class Shares(unittest.TestCase):
    def test_equal(self):
        self.assertEqual(shares.split(100, [1, 1, 1]), [34, 33, 33])

    def test_no_weights(self):
        self.assertRaises(ValueError, shares.split, 100, [])


class Subtotal(unittest.TestCase):
    def test_sum(self):
        self.assertEqual(invoice.subtotal([(250, 2, 10), (100, 1, 0)]), 600)
