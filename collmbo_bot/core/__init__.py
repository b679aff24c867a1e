"""The values and Protocols that the layers share. No I/O."""
