import unittest

import invoice
import money
import shares


class HeldOut(unittest.TestCase):
    def test_parse_forms(self):
        self.assertEqual([money.parse(t) for t in (" 1,234.5 ", "-0.29", "7")], [123450, -29, 700])

    def test_parse_large(self):
        self.assertEqual(money.parse("90071992547409931.07"), 9007199254740993107)

    def test_parse_refuses(self):
        for text in ("1.234", "1e3", ".5", "5.", "+1", "12,34", "1234,567", ""):
            self.assertRaises(ValueError, money.parse, text)

    def test_show(self):
        self.assertEqual(
            [money.show(c) for c in (-5, 0, 123456789)], ["-0.05", "0.00", "1,234,567.89"]
        )

    def test_tax_rounds_each_rate(self):
        self.assertEqual(invoice.tax([(12, 1, 10), (12, 1, 20), (12, 1, 10)]), 4)

    def test_tax_refund(self):
        self.assertEqual(invoice.tax([(25, -1, 10)]), -3)

    def test_tax_large(self):
        self.assertEqual(invoice.tax([(10**18 + 5, 1, 10)]), 10**17 + 1)

    def test_split_by_largest_loss(self):
        self.assertEqual(shares.split(10, [0, 4, 2, 1]), [0, 6, 3, 1])
        self.assertEqual(shares.split(10, [2, 1, 4]), [3, 1, 6])

    def test_split_negative(self):
        self.assertEqual(shares.split(-100, [1, 1, 1]), [-34, -33, -33])

    def test_split_refuses(self):
        for weights in ([0, 0], [3, -1]):
            self.assertRaises(ValueError, shares.split, 10, weights)

    def test_subtotal_with_refund(self):
        self.assertEqual(invoice.subtotal([(100, 3, 10), (50, -1, 10)]), 250)
