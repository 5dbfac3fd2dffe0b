"""Checking values against JSON Schemas and patterns."""
