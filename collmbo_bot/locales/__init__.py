"""What people read, in their own language. The code holds the English, and ja.po the Japanese."""
