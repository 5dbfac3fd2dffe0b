"""The workers' timings, in seconds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Timings:
    #: How long a claim outlives its last renewal, and so how soon a dead worker is noticed.
    lease: float = 15.0
    #: How often the sweeper looks for overdue jobs.
    sweep: float = 0.5
    #: How long a job that was handed over may stay unclaimed before it is handed over again.
    grace: float = 5.0
    #: The first pause after a failure. It doubles each time.
    backoff: float = 1.0
    #: How long a post or an edit is tried while the platform fails.
    patience: float = 6 * 3600
    #: How long a stopping worker waits for its jobs before it hands them over.
    drain: float = 10.0
