"""One module for each step type."""
