"""The gate: what approval a call needs, and whether its votes amount to that."""
