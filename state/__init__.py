"""What is kept in Redis, and the workers that act on it. No chat."""
