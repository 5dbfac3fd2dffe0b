"""What `check` and `inspect` say about a skill under the operator's rules."""
