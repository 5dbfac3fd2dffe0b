"""Performing jobs."""
