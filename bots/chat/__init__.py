"""Commands and button presses, the same in every chat."""
