"""Blocks, cards and forms. No I/O."""
