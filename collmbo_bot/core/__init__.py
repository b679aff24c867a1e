"""The values and Protocols that the layers share, and small helpers that several of them need."""
