"""Pages for a browser: the live graph and the local chat."""
