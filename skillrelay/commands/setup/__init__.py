"""Commands that connect a deployment and check it."""
