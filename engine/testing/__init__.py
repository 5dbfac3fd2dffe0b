"""Skills' own tests: scripted runs on the real machine, with no I/O."""
