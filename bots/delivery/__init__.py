"""Getting a run's views onto its surfaces."""
