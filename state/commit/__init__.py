"""The one atomic write, and the jobs that it creates."""
