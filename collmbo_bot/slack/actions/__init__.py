"""What people do besides writing: clicks, forms, commands and the Home tab."""
