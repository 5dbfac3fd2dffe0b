"""Asking people, and counting their answers."""
