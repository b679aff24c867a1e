"""The operator's rules: which calls run, ask first or are refused."""
