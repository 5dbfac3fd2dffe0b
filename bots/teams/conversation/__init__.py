"""What the bot does in a conversation besides posting cards."""
