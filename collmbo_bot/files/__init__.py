"""Files in: fetched, converted and stored once. Files out: what the model writes or draws."""
