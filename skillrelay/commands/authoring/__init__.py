"""Commands for people who write skills."""
