"""Messages described without any platform's markup."""
