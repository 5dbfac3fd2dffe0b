"""Skills as packages: gathered from a source, described, and written as archives."""
