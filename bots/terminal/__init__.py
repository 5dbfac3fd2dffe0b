"""The terminal: one person, who starts runs and answers them at the keyboard."""
