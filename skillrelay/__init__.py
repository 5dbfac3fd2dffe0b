"""The command line, settings and wiring."""
