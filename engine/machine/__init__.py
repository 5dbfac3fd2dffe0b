"""The run machine: `(skill, run, event) -> (run, effects)`, with no I/O and no clock."""
