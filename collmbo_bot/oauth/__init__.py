"""Signing in to personal servers, and the credentials that come of it."""
