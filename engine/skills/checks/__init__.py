"""What a skill must satisfy to load."""
