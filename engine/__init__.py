"""Skills, templates, the run machine and model calls. No chat, no Redis."""
