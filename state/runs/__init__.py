"""Stored runs, and what is kept beside them."""
