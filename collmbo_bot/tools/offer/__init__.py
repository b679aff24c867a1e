"""What the model is told about tools. Start at `catalogue`."""
