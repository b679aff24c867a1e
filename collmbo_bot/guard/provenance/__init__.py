"""Where each value in a call came from, and what follows from that for grants, cards and private data."""
