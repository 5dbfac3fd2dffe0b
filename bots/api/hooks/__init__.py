"""Webhooks: a sender's own request starts a run in a destination."""
