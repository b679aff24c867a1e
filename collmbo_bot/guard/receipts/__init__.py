"""Signed, hash-chained records of every write, refusal and decision."""
